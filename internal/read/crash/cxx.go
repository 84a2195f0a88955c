package crash

import (
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/pystackx/pystackx/native"
)

// The layout of a thrown exception, from the Itanium C++ ABI, relative to its _Unwind_Exception.
const (
	gnuClass     = 0x474e5543432b2b00 // "GNUCC++", then 0 or 1
	clangClass   = 0x434c4e47432b2b00 // "CLNGC++", then 0 or 1
	typeOffset   = -80
	objectOffset = 32
	// In a std::type_info with one base class.
	nameOffset = 8
	baseOffset = 16
	// what() follows the two destructors in std::exception's table of virtual functions.
	whatOffset = 16
)

// uncaughtException returns the exception's type, and a message with the type and its
// what(). The frames that are giving up on the exception all hold its address.
func (s *crashSite) uncaughtException(depth int) (typeName, message string) {
	const searched = 16 << 10
	mem := native.NewSnapshot(s.Space, 64)
	word := func(addr native.Addr) native.Addr {
		value, _ := native.ReadPointer(mem, addr)
		return value
	}
	var candidates []native.Addr
	for _, frame := range s.frames[:depth] {
		if frame.Kept != nil {
			candidates = append(candidates, frame.Kept.Values...)
		}
	}
	for slot := s.frames[0].SP; slot < min(s.frames[depth-1].CFA, s.frames[0].SP+searched); slot += 8 {
		candidates = append(candidates, word(slot))
	}
	for _, candidate := range candidates {
		for _, header := range []native.Addr{candidate, candidate - objectOffset} {
			class := word(header)
			if class&^1 != gnuClass && class&^1 != clangClass {
				continue
			}
			object := header + objectOffset
			if class&1 == 1 { // from rethrow_exception, and points at the original
				object = word(header.Add(typeOffset))
			}
			return s.describeException(word, word(object.Add(typeOffset-objectOffset)), object)
		}
	}
	return "", ""
}

func (s *crashSite) describeException(word func(native.Addr) native.Addr, typeInfo, object native.Addr) (typeName, message string) {
	const maxBases = 16
	mangled := func(typeInfo native.Addr) string { return strings.TrimPrefix(s.text(word(typeInfo+nameOffset)), "*") }
	typeName, err := demangle.ToString("_ZTS"+mangled(typeInfo), demangle.MaxLength(10))
	if err != nil {
		return "", ""
	}
	typeName = strings.TrimPrefix(typeName, "typeinfo name for ")
	// PyTorch builds what() on demand. Its errors begin with their text, as a std::string.
	if strings.HasPrefix(typeName, "c10::") {
		text := s.text(word(object + 8))
		length := word(object + 16)
		if text != "" && length >= native.Addr(len(text)) {
			return typeName, typeName + ": " + text
		}
	}
	for range maxBases {
		if mangled(typeInfo) != "St9exception" {
			typeInfo = word(typeInfo + baseOffset)
		} else if what, found := s.Space.GetterResult(word(word(object)+whatOffset), object); found {
			return typeName, typeName + ": " + s.text(what)
		}
	}
	return typeName, typeName
}
