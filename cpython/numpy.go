package cpython

import (
	"math"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/native"
)

// numpyScalar writes a number as NumPy 2 would. Each scalar keeps its value just after the object's header.
func (p *printer) numpyScalar(object native.Addr, typeName string) bool {
	name, isNumPy := strings.CutPrefix(typeName, "numpy.")
	if !isNumPy {
		return false
	}
	kind := strings.TrimRight(name, "0123456789")
	bits, _ := strconv.Atoi(name[len(kind):])
	word := uint64(p.pointer(object, p.header()))
	unused := uint(64-bits) % 64
	var text string
	switch {
	case kind == "bool" || kind == "bool_":
		if uint8(word) != 0 {
			p.write("np.True_")
		} else {
			p.write("np.False_")
		}
		return true
	case kind == "int" && bits > 0:
		text = strconv.FormatInt(int64(word<<unused)>>unused, 10)
	case kind == "uint" && bits > 0:
		text = strconv.FormatUint(word<<unused>>unused, 10)
	case name == "float64":
		text = formatFloat(math.Float64frombits(word))
	case name == "float32":
		text = formatFloat(shortest(math.Float32frombits(uint32(word))))
	case name == "float16":
		text = formatFloat(shortest(halfFloat(uint16(word))))
	case name == "complex128":
		imaginary := math.Float64frombits(uint64(p.pointer(object, p.header()+wordSize)))
		inGo := strconv.FormatComplex(complex(math.Float64frombits(word), imaginary), 'g', -1, 128) // as in "(1+2i)"
		text = strings.TrimSuffix(strings.TrimPrefix(inGo, "("), "i)") + "j"
	default:
		return false
	}
	p.write("np.", name, "(", text, ")")
	return true
}

// shortest drops the digits that widening would add.
func shortest(value float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(value), 'g', -1, 32), 64)
	return wide
}

func halfFloat(bits uint16) float32 {
	sign := 1 - 2*float64(bits>>15)
	exponent := int(bits >> 10 & 31)
	fraction := float64(bits & 1023)
	switch exponent {
	case 0:
		return float32(sign * math.Ldexp(fraction, -24))
	case 31:
		return float32(sign * math.Inf(1) * max(1-fraction, 0)) // with a fraction, that is NaN
	}
	return float32(sign * math.Ldexp(1024+fraction, exponent-25))
}
