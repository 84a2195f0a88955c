package cpython

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// A vocabulary is what the text of a code object has left in it. Each string costs a read, so searches stop early.
type vocabulary interface {
	// global returns an item of co_names, or nothing.
	global(index int) string
	// has searches the names and the constant strings, with those of lambdas and comprehensions.
	has(matches func(string) bool) bool
	// bytecode is empty except from 3.6 to 3.10, which record no columns.
	bytecode() []byte
}

// Contradicts reports whether a line of code cannot have come from a file, whose lines are in UTF-8. In doubt it is false.
func (r *Runtime) Contradicts(mem native.Memory, code *Code, line int, lines []string) bool {
	const mostReads = 1 << 18
	v := r.view(mem)
	v.reads = mostReads
	check := func() bool {
		// The target has run on, and may have freed the object.
		return contradicts(code, codeInMemory{v, code.addr, 0}, line, lines) && r.NewReader().isUnchanged(v, code) && v.err == nil
	}
	if r.memo == nil || len(lines) == 0 {
		return check()
	}
	// Forks of one process are given the very same lines.
	type inheritedLine struct {
		inheritedCode
		line  int
		lines *string
	}
	return work.Remember(r.memo, inheritedLine{code.inherited(), line, &lines[0]}, check)
}

type codeInMemory struct {
	v     *view
	addr  native.Addr
	depth int
}

func (c codeInMemory) global(index int) string {
	names := c.v.pointer(c.addr, c.v.Code.Names)
	if index >= c.v.count(names, c.v.Object.Size, absurdLength) {
		return ""
	}
	return c.v.text(c.v.pointer(names, c.v.Object.TupleItems+index*wordSize))
}

func (c codeInMemory) bytecode() []byte {
	if c.v.Version.Major == 2 || c.v.Code.Bytecode == offsets.Absent {
		return nil
	}
	const longest = 1 << 20
	return c.v.bytesOf(c.v.pointer(c.addr, c.v.Code.Bytecode), longest)
}

func (c codeInMemory) has(matches func(string) bool) bool {
	layout := &c.v.Code
	// In every version co_consts comes just before co_names.
	for _, field := range []int{layout.LocalNames, layout.Names, layout.CellNames, layout.FreeNames, layout.Names - wordSize} {
		if c.holds(c.v.optional(c.addr, field), matches) {
			return true
		}
	}
	return false
}

func (c codeInMemory) holds(container native.Addr, matches func(string) bool) (found bool) {
	const deepest = 16
	v := c.v
	for item := range v.elements(container) {
		switch {
		case v.isText(item):
			found = matches(v.text(item))
		case c.depth > deepest:
		case v.typeOf(item) != v.typeOf(c.addr):
			found = codeInMemory{v, c.addr, c.depth + 1}.holds(item, matches)
		case strings.HasPrefix(v.text(v.pointer(item, v.Code.Name)), "<"):
			found = codeInMemory{v, item, c.depth + 1}.has(matches)
		}
		if found {
			break
		}
	}
	return found
}

func contradicts(code *Code, words vocabulary, number int, lines []string) bool {
	const farthest = 5000
	first := code.FirstLine
	isModule := code.Name == "<module>"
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
	isDefinition := !isModule && number == first
	switch {
	case line.inString, isDefinition, isModule && words.global(0) == "":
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
	return strings.HasPrefix(strings.TrimSpace(text), "@") ||
		len(words) > 0 && slices.Contains([]string{"def", "async", "class", "type"}, words[0])
}

// isHeader is true of a def or a class, whose parameters are not names of the code around it.
func isHeader(text string) bool {
	words := wordsIn(text)
	return slices.Contains(words[:min(len(words), 2)], "def") ||
		len(words) > 0 && slices.Contains([]string{"class", "case", "type"}, words[0])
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
	hasInnerColon := strings.Contains(strings.TrimRight(l.code, ": \t"), ":") && !has("lambda")
	annotated := hasInnerColon && strings.Contains(l.code, "=") || strings.Contains(l.code, "->")
	constantTest := has("if", "and", "or", "while") && has("True", "False", "None", "0", "1", "__debug__")
	declares := has("def", "class", "type", "case", "global", "nonlocal")
	if annotated || constantTest || declares {
		return false
	}
	isASCII := !strings.ContainsFunc(l.text, func(r rune) bool { return r > unicode.MaxASCII })
	return isASCII && !l.formatted
}

func isKeyword(word string) bool {
	const keywords = " False None True __debug__ and as assert async await break continue del elif else except exec finally for from if import in is " +
		"lambda lazy match not or pass print raise return try while with yield "
	return strings.Contains(keywords, " "+word+" ")
}

// spells allows for a dotted import, and for the class name that is put before a private name.
func spells(name, word string) bool {
	isMangled := strings.HasPrefix(word, "__") && strings.HasSuffix(name, word)
	isPart := strings.Contains(name, ".") && slices.Contains(strings.Split(name, "."), word)
	return name == word || isMangled || isPart
}

// hasForeignWord looks for a name or a string that the code does not have. Keyword arguments are among its strings.
func (l *sourceLine) hasForeignWord(words vocabulary) bool {
	for _, word := range l.words {
		spelled := func(name string) bool { return spells(name, word) }
		if word[0] > '9' && !isKeyword(word) && !words.has(spelled) {
			return true
		}
	}
	if !strings.Contains(l.code, "(") || strings.ContainsAny(l.code, "%[*") {
		return false
	}
	return slices.ContainsFunc(l.literals, func(literal string) bool {
		// From 3.11 a format is compiled into its pieces.
		return !strings.Contains(literal, "%") &&
			!words.has(func(text string) bool { return strings.Contains(text, literal) || strings.HasSuffix(text, "…") })
	})
}

// lacksLoadedName looks for a global or an attribute that the line's instructions load, and its text does not name.
func (l *sourceLine) lacksLoadedName(code *Code, words vocabulary, number int) bool {
	const (
		loadName         = 101
		loadAttribute    = 106
		loadGlobal       = 116
		extendedArgument = 144
		loadMethod       = 160
	)
	if !l.whole || slices.Contains(l.words, "assert") {
		return false
	}
	argument := 0
	bytecode := words.bytecode()
	for at := 0; at+1 < len(bytecode); at += 2 {
		operation := bytecode[at]
		argument = (argument<<8 | int(bytecode[at+1])) & 0xffffff
		loads := operation == loadName || operation == loadAttribute || operation == loadGlobal || operation == loadMethod
		if loads && code.line(at) == number {
			name := words.global(argument)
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
	if code.lineFormat != locations || strings.Contains(l.code, "__") {
		return false
	}
	splits := func(at int) bool { return at < len(l.text) && isWordByte(l.text[at-1]) && isWordByte(l.text[at]) }
	for start, end := range columnsOn(code.table, code.FirstLine, number) {
		if start <= 0 || start >= end {
			continue
		}
		if end > len(l.text) {
			return true
		}
		hasBlankEdge := l.text[start] == ' ' || l.text[end-1] == ' '
		if hasBlankEdge || splits(start) || splits(end) {
			return true
		}
	}
	return false
}
