package cpython

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/native"
)

// A printer writes one value. What does not fit becomes "...".
type printer struct {
	*view
	Limits
	out strings.Builder
	// open are the objects being written, outermost first.
	open []native.Addr
	// copying is set if only the reads matter. Costly text is then not made, but counted in skipped, and never as too long.
	copying bool
	skipped int
	powers  powersOfTen
}

func (p *printer) repr(object native.Addr) string {
	p.out.Reset()
	p.skipped = 0
	p.value(object)
	return p.out.String()
}

// Repr describes the object at an address. It gives nothing for what is no living object.
func (r *Runtime) Repr(mem native.Memory, object native.Addr, limits Limits) string {
	p := &printer{view: r.objectView(mem), Limits: limits}
	p.reads = readsFor(limits)
	freed := !r.Version.FreeThreaded && p.pointer(object, 0) == 0
	if freed || !p.isA(p.typeOf(object), typeFlag) {
		return ""
	}
	return p.repr(object)
}

func (p *printer) written() int { return p.out.Len() + p.skipped }

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.out.WriteString(part)
	}
}

// room is how many characters a text may still have. A little is always allowed, so that a last item is not empty.
func (p *printer) room() int { return max(p.Length-p.written(), min(p.Length, 20)) }

func (p *printer) full() bool { return p.written() >= p.Length || p.reads < 0 }

// value never leaves an error behind, so that damage costs only the object that has it.
func (p *printer) value(object native.Addr) {
	name := p.classOf(object)
	if name != "" {
		p.object(object, name)
	}
	err := p.err
	p.clearError()
	switch {
	case err == nil && name != "":
	case errors.Is(err, errTooLarge) || p.reads < 0:
		p.write("...")
	default:
		p.write("<unreadable at ", object.String(), ">")
	}
}

func (p *printer) object(object native.Addr, name string) {
	for typ := range p.bases(p.typeOf(object)) {
		base := p.typeName(typ)
		// A class may call itself "list". NumPy's own types are on the heap in some builds.
		if p.pointer(typ, p.Type.Flags)&heapTypeFlag != 0 && !strings.HasPrefix(base, "numpy.") {
			continue
		}
		if p.numpyScalar(object, base) {
			return
		}
		write, isValue := p.writerFor(base)
		switch {
		case write == nil:
			continue
		case typ == p.typeOf(object) || !isValue:
			write(object)
		default:
			p.write(shortName(name), "(")
			write(object)
			p.write(")")
		}
		return
	}
	p.instance(object, name)
}

// writerFor knows the built-in types. isValue says that a subclass's name should be written around the result.
func (p *printer) writerFor(typeName string) (write func(native.Addr), isValue bool) {
	switch typeName {
	case "NoneType":
		return func(native.Addr) { p.write("None") }, true
	case "ellipsis":
		return func(native.Addr) { p.write("Ellipsis") }, true
	case "bool":
		return p.bool, true
	case "int", "long":
		return p.int, true
	case "float":
		return p.float, true
	case "str", "unicode", "bytes":
		return p.string, true
	case "tuple":
		return p.tuple, true
	case "list":
		return func(list native.Addr) { p.sequence(list, "[", "]") }, true
	case "dict":
		return p.mapping, true
	case "set", "frozenset":
		return func(set native.Addr) { p.set(set, typeName) }, true
	case "type", "module", "function", "method", "instancemethod", "builtin_function_or_method":
		return func(object native.Addr) { p.named(object, typeName) }, false
	case "BaseException", "exceptions.BaseException":
		return p.exception, false
	case "numpy.ndarray":
		return p.array, false
	case "torch._C.TensorBase", "torch._C._TensorBase":
		return p.tensor, false
	}
	return nil, false
}

// enclose writes the parts of an object between two marks, each by calling its function.
func (p *printer) enclose(object native.Addr, opening, closing string, parts iter.Seq[func()]) (count int) {
	p.write(opening)
	closed := len(p.open) >= p.Depth || slices.Contains(p.open, object)
	p.open = append(p.open, object)
	for part := range parts {
		count++
		if count > 1 {
			p.write(", ")
		}
		if closed || p.full() {
			p.write("...")
			count = -1
			break
		}
		part()
	}
	p.open = p.open[:len(p.open)-1]
	err := p.err
	p.clearError()
	if err != nil && count >= 0 {
		rest := "<unreadable>"
		if errors.Is(err, errTooLarge) {
			rest = "..."
		}
		p.write(strings.Repeat(", ", min(count, 1)), rest)
		count = -1
	}
	p.write(closing)
	return count
}

func (p *printer) sequence(object native.Addr, opening, closing string) int {
	return p.enclose(object, opening, closing, func(yield func(func()) bool) {
		for element := range p.elements(object) {
			if !yield(func() { p.value(element) }) {
				return
			}
		}
	})
}

func (p *printer) tuple(object native.Addr) {
	if p.sequence(object, "(", "") == 1 {
		p.write(",")
	}
	p.write(")")
}

func (p *printer) set(object native.Addr, typeName string) {
	empty := p.pointer(object, p.Builtin.SetMask-wordSize) == 0 && p.err == nil // its count of members
	switch {
	case p.Version.Major == 2:
		p.sequence(object, typeName+"([", "])")
	case empty:
		p.write(typeName, "()")
	case typeName == "set":
		p.sequence(object, "{", "}")
	default:
		p.sequence(object, typeName+"({", "})")
	}
}

func (p *printer) mapping(object native.Addr) {
	p.enclose(object, "{", "}", func(yield func(func()) bool) {
		for key, value := range p.items(p.dict(object)) {
			writeItem := func() {
				p.value(key)
				p.write(": ")
				p.value(value)
			}
			if !yield(writeItem) {
				return
			}
		}
	})
}

// named writes what is better known by its name than by its attributes.
func (p *printer) named(object native.Addr, typeName string) {
	switch typeName {
	case "type":
		p.write("<class '", p.typeName(object), "'>")
	case "module":
		p.write("<module '", p.text(p.attribute(object, "__name__")), "'>")
	case "function":
		p.write("<function ", p.text(p.pointer(object, p.Builtin.FunctionName)), ">")
	default:
		name, self := p.method(object)
		if class := p.classOf(self); class != "" && class != "module" {
			p.write("<method ", shortName(class), ".", name, ">")
		} else {
			p.write("<function ", name, ">")
		}
	}
}

func (p *printer) exception(object native.Addr) {
	p.sequence(p.pointer(object, p.header()+wordSize), shortName(p.classOf(object))+"(", ")") // args follows the dict
}

// array reads PyArrayObject and PyArray_Descr, whose first fields are the same in NumPy 1 and 2.
func (p *printer) array(object native.Addr) {
	const (
		dimensionCount = 8
		dimensions     = 16
		descriptor     = 40
		mostDimensions = 64
	)
	count := p.int32(object, p.header()+dimensionCount)
	sizes := p.pointer(object, p.header()+dimensions)
	var shape []string
	for i := range min(count, mostDimensions) {
		shape = append(shape, fmt.Sprint(int64(p.pointer(sizes, i*wordSize))))
	}
	scalarType := p.pointer(p.pointer(object, p.header()+descriptor), p.header())
	dtype := strings.TrimSuffix(shortName(p.typeName(scalarType)), "_")
	if p.err == nil {
		p.write(shortName(p.classOf(object)), shapeText(shape, strings.Replace(dtype, "longlong", "int64", 1)))
	}
}
