package lines

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"io"
	"path"
	"slices"
)

const (
	maxNesting    = 512
	maxReferences = 8
)

func (u *unit) resolve(companions Companions, found [][]Position) error {
	places, files, lineErr := u.readLines()
	var splitErr error
	if splitName(u.root) != "" {
		u.body, splitErr = openSplit(u.root, companions)
	}
	qualify := hasScopes(u.body)
	scopes, scopeErr := u.readScopes(false)
	if qualify && scopeErr == nil && slices.ContainsFunc(scopes, func(chain []Entry) bool { return chain == nil }) {
		scopes, scopeErr = u.readScopes(true)
	}
	for i, chain := range scopes {
		positions := make([]Position, max(len(chain), 1))
		positions[len(positions)-1] = places[i]
		for depth, scope := range chain {
			p := &positions[depth]
			p.Scope = Scope{scope, u}
			p.Enclosing, p.Function = functionName(scope, qualify && depth > 0)
			p.NoReturn, _ = scope.Value(dwarf.AttrNoreturn).(bool)
			if depth == 0 {
				continue
			}
			// An inlined call records where its caller made it.
			caller := &positions[depth-1]
			n, hasFile := scope.Value(dwarf.AttrCallFile).(int64)
			isListed := n >= 0 && n < int64(len(files)) && files[n] != nil
			if hasFile && isListed {
				line, _ := scope.Value(dwarf.AttrCallLine).(int64)
				caller.File = u.fullPath(files[n].Name)
				caller.Line = int(line)
			}
		}
		found[u.indexes[i]] = positions
	}
	return cmp.Or(lineErr, scopeErr, splitErr)
}

// fullPath is for DWARF 5, whose directories debug/dwarf leaves relative.
func (u *unit) fullPath(name string) string {
	if dir, _ := u.root.Value(dwarf.AttrCompDir).(string); path.IsAbs(dir) && !path.IsAbs(name) {
		return path.Join(dir, name)
	}
	return name
}

func (u *unit) readLines() ([]Position, []*dwarf.LineFile, error) {
	places := make([]Position, len(u.addrs))
	table, err := u.root.in.dataAt(u.root.raw.Offset).LineReader(u.root.raw)
	if table == nil {
		return places, nil, err
	}
	previous := dwarf.LineEntry{EndSequence: true}
	discarded := false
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
// nested also searches inside other functions and classes, which takes far longer.
func (u *unit) readScopes(nested bool) ([][]Entry, error) {
	scopes := make([][]Entry, len(u.addrs))
	if u.body.raw == nil {
		return scopes, nil
	}
	reader := u.body.in.readerAt(u.body.raw.Offset)
	if root, err := reader.Next(); root == nil || !root.Children {
		return scopes, err
	}
	last := u.body.raw.Offset
	missing := len(scopes)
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
		last = entry.Offset
		if depth == 1 && missing == 0 {
			break
		}
		enter := false
		switch entry.Tag {
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			// GCC puts the code of a lambda or a local class inside the function that declares it.
			enter = entry.Tag == dwarf.TagSubprogram && missing > 0 && nested
			for _, span := range u.ranges(Entry{entry, u.body.in}) {
				for i, to := within(u.addrs, span); i < to; i++ {
					enter = true
					if len(scopes[i]) == 0 {
						missing--
					}
					if entry.Tag == dwarf.TagSubprogram {
						scopes[i] = scopes[i][:0]
					}
					if len(scopes[i]) < maxNesting {
						scopes[i] = append(scopes[i], Entry{entry, u.body.in})
					}
				}
			}
		case dwarf.TagLexDwarfBlock, dwarf.TagNamespace, dwarf.TagModule, dwarf.TagTryDwarfBlock, dwarf.TagCatchDwarfBlock:
			enter = true
		case dwarf.TagStructType, dwarf.TagClassType:
			enter = nested
		}
		if enter && entry.Children {
			depth++
		} else {
			depth += skip(reader, entry)
		}
	}
	return scopes, nil
}
