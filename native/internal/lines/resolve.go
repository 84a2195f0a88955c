package lines

import (
	"debug/dwarf"
	"errors"
	"io"
	"path"
)

const (
	maxNesting    = 512
	maxReferences = 8
)

func (u *unit) resolve(data *debugInfo, found [][]Position) error {
	places, files, lineErr := u.readLines(data.Data)
	scopes, scopeErr := u.readScopes(data.Data)
	for i, chain := range scopes {
		positions := make([]Position, max(len(chain), 1))
		positions[len(positions)-1] = places[i]
		for depth, scope := range chain {
			positions[depth].Function = functionName(data, scope)
			if depth == 0 {
				continue
			}
			// An inlined call records where its caller made it.
			caller := &positions[depth-1]
			if n, ok := scope.Val(dwarf.AttrCallFile).(int64); ok && n >= 0 && n < int64(len(files)) && files[n] != nil {
				line, _ := scope.Val(dwarf.AttrCallLine).(int64)
				caller.File, caller.Line = u.fullPath(files[n].Name), int(line)
			}
		}
		found[u.indexes[i]] = positions
	}
	return errors.Join(lineErr, scopeErr)
}

// fullPath is for DWARF 5, whose directories debug/dwarf leaves relative.
func (u *unit) fullPath(name string) string {
	if dir, _ := u.root.Val(dwarf.AttrCompDir).(string); path.IsAbs(dir) && !path.IsAbs(name) {
		return path.Join(dir, name)
	}
	return name
}

func (u *unit) readLines(data *dwarf.Data) ([]Position, []*dwarf.LineFile, error) {
	places := make([]Position, len(u.addrs))
	table, err := data.LineReader(u.root)
	if table == nil {
		return places, nil, err
	}
	previous, discarded := dwarf.LineEntry{EndSequence: true}, false
	for missing := len(places); missing > 0; {
		var row dwarf.LineEntry
		if err = table.Next(&row); err != nil {
			break
		}
		if previous.EndSequence {
			discarded = row.Address == 0
		} else if !discarded && previous.File != nil && previous.Line > 0 {
			for i, to := within(u.addrs, [2]uint64{previous.Address, row.Address}); i < to; i++ {
				if places[i].Line == 0 {
					places[i] = Position{File: u.fullPath(previous.File.Name), Line: previous.Line}
					missing--
				}
			}
		}
		previous = row
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return places, table.Files(), err
}

// readScopes returns, for each address, its function and the inlined calls around it.
func (u *unit) readScopes(data *dwarf.Data) ([][]*dwarf.Entry, error) {
	scopes := make([][]*dwarf.Entry, len(u.addrs))
	reader := data.Reader()
	reader.Seek(u.root.Offset)
	if root, err := reader.Next(); root == nil || !root.Children {
		return scopes, err
	}
	last, missing := u.root.Offset, len(scopes)
	for depth := 1; depth > 0 && depth < maxNesting; {
		entry, err := reader.Next()
		if entry == nil {
			return scopes, err
		}
		if entry.Tag == 0 {
			depth--
			continue
		}
		if entry.Offset <= last {
			return scopes, errors.New("a sibling reference points backwards")
		}
		if last = entry.Offset; depth == 1 && missing == 0 {
			break
		}
		enter := false
		switch entry.Tag {
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			spans, _ := data.Ranges(entry)
			for _, span := range spans {
				for i, to := within(u.addrs, span); i < to; i++ {
					if enter = true; len(scopes[i]) == 0 {
						missing--
					}
					if entry.Tag == dwarf.TagSubprogram {
						scopes[i] = scopes[i][:0]
					}
					if len(scopes[i]) < maxNesting {
						scopes[i] = append(scopes[i], entry)
					}
				}
			}
		case dwarf.TagLexDwarfBlock, dwarf.TagNamespace, dwarf.TagModule, dwarf.TagTryDwarfBlock, dwarf.TagCatchDwarfBlock:
			enter = true
		}
		// SkipChildren recurses where there is no sibling reference, so count the depth here instead.
		sibling, hasSibling := entry.Val(dwarf.AttrSibling).(dwarf.Offset)
		if entry.Children && !enter && hasSibling && sibling > entry.Offset {
			reader.SkipChildren()
		} else if entry.Children {
			depth++
		}
	}
	return scopes, nil
}

// functionName follows references from a concrete instance to its declaration.
func functionName(data *debugInfo, entry *dwarf.Entry) string {
	const attrOldLinkageName = dwarf.Attr(0x2007)
	plain := ""
	for range maxReferences {
		for _, attr := range []dwarf.Attr{dwarf.AttrLinkageName, attrOldLinkageName} {
			// In C a linkage name is only an internal alias, such as __GI_read.
			if name, _ := entry.Val(attr).(string); len(name) > 2 && (name[:2] == "_Z" || name[:2] == "_R") {
				return name
			}
		}
		if name, ok := entry.Val(dwarf.AttrName).(string); ok && plain == "" {
			plain = name
		}
		origin, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			if origin, ok = entry.Val(dwarf.AttrSpecification).(dwarf.Offset); !ok {
				break
			}
		}
		if entry = data.entryAt(origin); entry == nil {
			break
		}
	}
	return plain
}
