package cpython

import (
	"fmt"
	"strings"

	"github.com/pystackx/pystackx/native"
)

// tensorTypes is PyTorch's ScalarType, whose order is fixed because saved models depend on it.
var tensorTypes = [...]string{
	"uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32", "complex64", "complex128",
	"bool", "qint8", "quint8", "qint32", "bfloat16",
}

// tensor writes a torch.Tensor, which points at its implementation in one of its first two fields.
func (p *printer) tensor(object native.Addr) {
	for _, offset := range []int{0, wordSize} {
		if facts := p.tensorFacts(p.pointer(object, p.header()+offset)); facts != "" {
			p.write(shortName(p.classOf(object)), facts)
			return
		}
	}
	p.instance(object, p.classOf(object))
}

// tensorFacts gives the shape and type of a c10::TensorImpl, or nothing. Its fields move between releases, so they are
// searched for: the count of dimensions, five sizes and five strides, an offset, the count of elements, and the type.
func (v *view) tensorFacts(impl native.Addr) string {
	const (
		first          = 0x28
		last           = 0x60
		inline         = 5
		mostDimensions = 64
	)
	const (
		elementsAt = (2 + 2*inline) * wordSize
		typeAt     = (3 + 2*inline) * wordSize
	)
	defer v.clearError()
	typeInfo := v.pointer(v.pointer(impl, 0), -wordSize)
	if class, _ := native.ReadString(v.mem, v.pointer(typeInfo, wordSize), 32); class != "N3c1010TensorImplE" {
		return ""
	}
	for at := impl + first; at <= impl+last; at += wordSize {
		count := v.pointer(at, 0)
		sizes := at + wordSize
		if count > mostDimensions {
			continue
		}
		if count > inline {
			sizes = v.pointer(sizes, 0)
		}
		var shape []string
		elements := native.Addr(1)
		for i := range int(count) {
			size := v.pointer(sizes, i*wordSize)
			shape = append(shape, fmt.Sprint(int64(size)))
			elements *= size
		}
		kind := uint16(v.narrow(at, typeAt))
		if elements == v.pointer(at, elementsAt) && int(kind) < len(tensorTypes) && v.err == nil {
			return shapeText(shape, tensorTypes[kind])
		}
		v.clearError()
	}
	return ""
}

func shapeText(shape []string, dtype string) string {
	if len(shape) == 1 {
		shape[0] += ","
	}
	return "(shape=(" + strings.Join(shape, ", ") + "), dtype=" + dtype + ")"
}

// Tensor describes the PyTorch tensor whose c10::TensorImpl is at an address. It gives nothing for anything else.
func (r *Runtime) Tensor(mem native.Memory, impl native.Addr) string {
	if facts := r.view(mem).tensorFacts(impl); facts != "" {
		return "Tensor" + facts
	}
	return ""
}
