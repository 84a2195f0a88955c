package lines

import (
	"debug/dwarf"
	"slices"
	"strings"
)

// linkageName returns a mangled C++ or Rust name. It is empty in C, where a linkage name is only an internal alias,
// such as __GI_read.
func (e Entry) linkageName() string {
	const attrOldLinkageName = dwarf.Attr(0x2007)
	for _, attr := range []dwarf.Attr{dwarf.AttrLinkageName, attrOldLinkageName} {
		if name, _ := e.Value(attr).(string); len(name) > 2 && (name[:2] == "_Z" || name[:2] == "_R") {
			return name
		}
	}
	return ""
}

// functionName returns a function's linkage name. An inlined lambda or static function has no linkage name, and gets
// the names of the scopes around it instead.
func functionName(function Entry, qualify bool) (enclosing []string, name string) {
	if name := function.linkageName(); name != "" {
		return nil, name
	}
	name = function.Name()
	for depth := 0; qualify && name != "" && function.raw != nil && depth < maxReferences; depth++ {
		var names []string
		names, function = scopesOf(function)
		enclosing = append(names, enclosing...)
		if outer := function.linkageName(); outer != "" {
			return append([]string{outer}, enclosing...), name
		}
		if function.Name() != "" {
			enclosing = append([]string{function.Name()}, enclosing...)
		}
	}
	return enclosing, name
}

// scopesOf returns the namespaces and classes around a function, as far out as the function that holds them, if any.
func scopesOf(function Entry) (names []string, outer Entry) {
	for i := 0; i < maxReferences && function.Origin().raw != nil; i++ {
		function = function.Origin()
	}
	for _, scope := range slices.Backward(function.ancestors()) {
		switch name := scope.Name(); scope.Tag() {
		case dwarf.TagSubprogram:
			return names, scope
		case dwarf.TagNamespace:
			if name == "" {
				name = "(anonymous namespace)"
			}
			names = slices.Insert(names, 0, name)
		case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
			if name == "" || strings.HasPrefix(name, "<lambda") {
				name = "{lambda}"
			}
			names = slices.Insert(names, 0, name)
		}
	}
	return names, Entry{}
}

// hasScopes is false of C, whose functions need no qualifying.
func hasScopes(root Entry) bool {
	const c89, c, c99, c11, c17 = 0x01, 0x02, 0x0c, 0x1d, 0x2c
	language, _ := root.Value(dwarf.AttrLanguage).(int64)
	return !slices.Contains([]int64{c89, c, c99, c11, c17}, language)
}
