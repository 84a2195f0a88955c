package cpython

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// A vocabulary is what the text of a code object has left in it.
type vocabulary struct {
	// globals is co_names. names adds the variables, and the names in lambdas and comprehensions.
	globals, names, strings []string
	// bytecode is read from 3.6 to 3.10, which record no columns.
	bytecode []byte
}

// A SourceChecker tells whether a file still has the text that code was compiled from. It is not safe for concurrent use.
type SourceChecker struct {
	reader *Reader
	mem    native.Memory
	known  map[*Code]*vocabulary
}

// NewSourceChecker returns a checker for the runtime's code objects.
func (r *Runtime) NewSourceChecker(mem native.Memory) *SourceChecker {
	return &SourceChecker{r.NewReader(), mem, map[*Code]*vocabulary{}}
}

// Contradicts reports whether a line of code cannot have come from a file, whose lines are in UTF-8. In doubt it is false.
func (c *SourceChecker) Contradicts(code *Code, line int, lines []string) bool {
	words, read := c.known[code]
	if !read {
		const mostReads = 1 << 16
		v := c.reader.runtime.view(c.mem)
		v.reads, words = mostReads, &vocabulary{}
		c.collect(v, code.addr, words, 0)
		if v.Version.Major == 3 && v.Code.Bytecode != offsets.Absent {
			words.bytecode = v.bytesOf(v.pointer(code.addr, v.Code.Bytecode), maxLineTable)
		}
		// The target has run on, and may have freed the object.
		if !c.reader.isUnchanged(v, code) || v.err != nil {
			words = nil
		}
		c.known[code] = words
	}
	return words != nil && contradicts(code, words, line, lines)
}

func (c *SourceChecker) collect(v *view, code native.Addr, into *vocabulary, depth int) {
	const deepest = 8
	for _, field := range []int{v.Code.Names, v.Code.LocalNames, v.Code.CellNames, v.Code.FreeNames} {
		for name := range v.elements(v.optional(code, field)) {
			into.names = append(into.names, v.text(name))
		}
		if depth == 0 && field == v.Code.Names {
			into.globals = into.names
		}
	}
	var constants func(container native.Addr, depth int)
	constants = func(container native.Addr, depth int) {
		for item := range v.elements(container) {
			switch {
			case v.isText(item):
				into.strings = append(into.strings, v.text(item))
			case depth > deepest:
			case v.typeOf(item) != v.typeOf(code):
				constants(item, depth+1)
			case strings.HasPrefix(v.text(v.pointer(item, v.Code.Name)), "<"):
				c.collect(v, item, into, depth+1)
			}
		}
	}
	// In every version co_consts comes just before co_names.
	constants(v.pointer(code, v.Code.Names-wordSize), depth)
}

func contradicts(code *Code, words *vocabulary, number int, lines []string) bool {
	const farthest = 5000
	first, isModule := code.FirstLine, code.Name == "<module>"
	if isModule {
		first = 1
	}
	switch {
	case number > len(lines):
		return true
	case first < 1 || number < first || number-first > farthest:
		return false
	case !isModule && (strings.HasPrefix(code.Name, "<") || code.Name == "__annotate__"):
		// It shares its lines with the code around it, and may begin inside a string.
		return false
	case !isModule && !beginsDefinition(lines[first-1]):
		return true
	}
	line := scanLine(lines[first-1 : number])
	switch {
	case line.inString || !isModule && number == first || len(words.names) == 0 && isModule:
		return false
	case strings.TrimSpace(line.code) == "":
		return number > 1
	case !line.isPlain() || isHeader(line.opening) || isAnnotation(line.opening):
		return false
	}
	return line.hasForeignWord(words) || line.lacksLoadedName(code, words, number) || line.splitsAWord(code, number)
}

func beginsDefinition(text string) bool {
	words := wordsIn(text)
	return strings.HasPrefix(strings.TrimSpace(text), "@") || len(words) > 0 && slices.Contains([]string{"def", "async", "class", "type"}, words[0])
}

// isHeader is true of a def or a class, whose parameters are not names of the code around it.
func isHeader(text string) bool {
	words := wordsIn(text)
	return slices.Contains(words[:min(len(words), 2)], "def") || len(words) > 0 && slices.Contains([]string{"class", "case", "type"}, words[0])
}

// isAnnotation is true of "name: Type", whose type is mostly not compiled in place.
func isAnnotation(text string) bool {
	target, _, found := strings.Cut(strings.TrimSpace(text), ":")
	return found && !strings.ContainsAny(strings.TrimSpace(target), ` ("'#`) && !isKeyword(target)
}

// isPlain is false where the compiler may have dropped or rewritten a part of the line.
func (l *sourceLine) isPlain() bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(l.words, func(word string) bool { return slices.Contains(words, word) })
	}
	annotated := strings.Contains(strings.TrimRight(l.code, ": \t"), ":") && !has("lambda") && strings.Contains(l.code, "=") || strings.Contains(l.code, "->")
	constantTest := has("if", "and", "or", "while") && has("True", "False", "None", "0", "1", "__debug__")
	return !l.formatted && !annotated && !constantTest && !has("def", "class", "type", "case", "global", "nonlocal") &&
		!strings.ContainsFunc(l.text, func(r rune) bool { return r > 127 })
}

func isKeyword(word string) bool {
	const keywords = " False None True __debug__ and as assert async await break continue del elif else except exec finally for from if import in is " +
		"lambda lazy match not or pass print raise return try while with yield "
	return strings.Contains(keywords, " "+word+" ")
}

// spells allows for a dotted import, and for the class name that is put before a private name.
func spells(name, word string) bool {
	return name == word || strings.HasPrefix(word, "__") && strings.HasSuffix(name, word) ||
		strings.Contains(name, ".") && slices.Contains(strings.Split(name, "."), word)
}

// hasForeignWord looks for a name or a string that the code does not have. Keyword arguments are among its strings.
func (l *sourceLine) hasForeignWord(words *vocabulary) bool {
	for _, word := range l.words {
		spelled := func(name string) bool { return spells(name, word) }
		if word[0] > '9' && !isKeyword(word) && !slices.ContainsFunc(words.names, spelled) && !slices.ContainsFunc(words.strings, spelled) {
			return true
		}
	}
	if !strings.Contains(l.code, "(") || strings.ContainsAny(l.code, "%[*") {
		return false
	}
	return slices.ContainsFunc(l.literals, func(literal string) bool {
		// From 3.11 a format is compiled into its pieces.
		return !strings.Contains(literal, "%") && !slices.ContainsFunc(words.strings, func(text string) bool { return strings.Contains(text, literal) || strings.HasSuffix(text, "…") })
	})
}

// lacksLoadedName looks for a global or an attribute that the line's instructions load, and its text does not name.
func (l *sourceLine) lacksLoadedName(code *Code, words *vocabulary, number int) bool {
	const loadName, loadAttribute, loadGlobal, extendedArgument, loadMethod = 101, 106, 116, 144, 160
	if !l.whole || slices.Contains(l.words, "assert") {
		return false
	}
	argument := 0
	for at := 0; at+1 < len(words.bytecode); at += 2 {
		operation := words.bytecode[at]
		argument = (argument<<8 | int(words.bytecode[at+1])) & 0xffffff
		loads := operation == loadName || operation == loadAttribute || operation == loadGlobal || operation == loadMethod
		if loads && argument < len(words.globals) && code.line(at) == number {
			name := words.globals[argument]
			implicit := strings.HasSuffix(name, "__") || name == "StopAsyncIteration"
			if !implicit && !slices.ContainsFunc(l.words, func(word string) bool { return spells(name, word) }) {
				return true
			}
		}
		if operation != extendedArgument {
			argument = 0
		}
	}
	return false
}

// splitsAWord looks for an instruction whose columns are no expression's.
func (l *sourceLine) splitsAWord(code *Code, number int) bool {
	if !code.version.AtLeast(3, 11) || strings.Contains(l.code, "__") {
		return false
	}
	splits := func(at int) bool { return at < len(l.text) && isWordByte(l.text[at-1]) && isWordByte(l.text[at]) }
	for start, end := range columnsOn(code.table, code.FirstLine, number) {
		if start > 0 && start < end && (end > len(l.text) || l.text[start] == ' ' || l.text[end-1] == ' ' || splits(start) || splits(end)) {
			return true
		}
	}
	return false
}
