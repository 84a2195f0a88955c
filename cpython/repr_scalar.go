package cpython

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pystackx/pystackx/native"
)

func (p *printer) bool(object native.Addr) {
	if value, ok := p.integer(object); ok {
		p.write([]string{"False", "True"}[min(value, 1)])
	}
}

func (p *printer) int(object native.Addr) {
	if p.Version.Major == 2 && p.isA(object, python2IntFlag) {
		p.write(fmt.Sprint(int64(p.pointer(object, p.header()))))
		return
	}
	digits, negative := p.digitsOf(object)
	if digits > 1<<12+p.Length {
		p.write(fmt.Sprintf("<int of about %d digits>", int(float64(digits*digitBits)*math.Log10(2))))
		return
	}
	if p.copying {
		p.touch(object.Add(p.Object.LongDigits), digits*digitSize)
		p.skipped += min(max((digits-1)*figuresPerDigit, 1), p.room())
		return
	}
	raw := p.bytes(object.Add(p.Object.LongDigits), digits*digitSize)
	if p.err != nil {
		return
	}
	p.reads -= digits / 4
	text, omitted := p.powers.leadingFigures(bigInt(raw, negative), p.room())
	if room := p.room(); len(text) > room {
		text = fmt.Sprintf("%s... (%d digits)", text[:room], len(strings.TrimPrefix(text, "-"))+omitted)
	} else if p.Version.Major == 2 {
		text += "L"
	}
	p.write(text)
}

// figuresPerDigit is how many decimal figures one of an int's digits is worth, at least.
const figuresPerDigit = 9

// powersOfTen keeps the powers that have been computed, by exponent.
type powersOfTen map[int]*big.Int

// leadingFigures returns more than wanted figures, or all, and how many follow them. Converting them all would take
// more than linear time.
func (powers *powersOfTen) leadingFigures(number *big.Int, wanted int) (text string, omitted int) {
	const step = 256
	omitted = (int(float64(number.BitLen()-1)*math.Log10(2)) - wanted - 1) / step * step
	if omitted <= 0 {
		return number.String(), 0
	}
	if *powers == nil {
		*powers = powersOfTen{}
	}
	if (*powers)[omitted] == nil {
		(*powers)[omitted] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(omitted)), nil)
	}
	return new(big.Int).Quo(number, (*powers)[omitted]).String(), omitted
}

// touch reads memory only so that a snapshot has it.
func (p *printer) touch(addr native.Addr, size int) {
	const step = 64 << 10
	for done := 0; done < size && p.err == nil; done += step {
		p.bytes(addr.Add(done), min(size-done, step))
	}
}

// bigInt converts an int's digits, which come least significant first.
func bigInt(raw []byte, negative bool) *big.Int {
	packed := make([]byte, 0, len(raw)+1)
	var pending uint64
	for bits := 0; len(raw) >= digitSize; raw = raw[digitSize:] {
		pending |= uint64(binary.LittleEndian.Uint32(raw)&(1<<digitBits-1)) << bits
		bits += digitBits
		for ; bits >= 8; bits -= 8 {
			packed = append(packed, byte(pending))
			pending >>= 8
		}
	}
	packed = append(packed, byte(pending))
	slices.Reverse(packed)
	number := new(big.Int).SetBytes(packed)
	if negative {
		number.Neg(number)
	}
	return number
}

func (p *printer) float(object native.Addr) {
	bits := p.pointer(object, p.Builtin.FloatValue)
	if p.err == nil {
		p.write(formatFloat(math.Float64frombits(uint64(bits))))
	}
}

func formatFloat(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(value), "+"))
	case size >= 1e16 || size < 1e-4 && size > 0:
		return strconv.FormatFloat(value, 'e', -1, 64)
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// string writes a str, bytes or unicode. One that is cut is followed by "...".
func (p *printer) string(object native.Addr) {
	prefix := ""
	isBytes := p.isA(object, bytesFlag)
	var data native.Addr
	var length, width int
	switch {
	case isBytes:
		data = object.Add(p.Object.BytesData)
		length = p.count(object, p.Object.Size, math.MaxInt>>16)
		if p.Version.Major == 3 {
			prefix = "b"
		}
	case p.Version.Major == 2: // its length, then a pointer
		prefix = "u"
		data = p.pointer(object, p.header()+wordSize)
		length = p.count(object, p.header(), absurdLength)
		width = p.unicodeWidth()
	default:
		data, length, width = p.textData(object)
	}
	shown := min(length, p.room())
	if p.copying {
		p.touch(data, shown*max(width, 1))
		p.skipped += shown + len(`""`)
		return
	}
	raw := p.bytes(data, shown*max(width, 1))
	if p.err != nil {
		return
	}
	p.write(prefix, quote(codePoints(raw, max(width, 1)), isBytes || p.Version.Major == 2))
	if shown < length {
		p.write("...")
	}
}

func codePoints(raw []byte, width int) []rune {
	points := make([]rune, 0, len(raw)/width)
	for ; len(raw) >= width; raw = raw[width:] {
		var unit [4]byte
		copy(unit[:], raw[:width])
		points = append(points, rune(binary.LittleEndian.Uint32(unit[:])))
	}
	return points
}

func quote(text []rune, asciiOnly bool) string {
	mark := '\''
	if slices.Contains(text, '\'') && !slices.Contains(text, '"') {
		mark = '"'
	}
	quoted := []byte{byte(mark)}
	for _, r := range text {
		switch named := strings.IndexRune("\t\n\r", r); {
		case r == mark || r == '\\':
			quoted = append(quoted, '\\', byte(r))
		case named >= 0:
			quoted = append(quoted, '\\', "tnr"[named])
		case unicode.IsPrint(r) && (r < 0x7f || !asciiOnly):
			quoted = append(quoted, string(r)...)
		case uint32(r) < 0x100:
			quoted = fmt.Appendf(quoted, `\x%02x`, r)
		case uint32(r) < 0x10000:
			quoted = fmt.Appendf(quoted, `\u%04x`, r)
		default:
			quoted = fmt.Appendf(quoted, `\U%08x`, uint32(r))
		}
	}
	return string(append(quoted, byte(mark)))
}

// unicodeWidth is chosen when Python 2 is built, and shows in the names of its functions.
func (v *view) unicodeWidth() int {
	if v.binary != nil {
		if _, narrow := v.binary.Export("PyUnicodeUCS2_FromString"); narrow {
			return 2
		}
	}
	return 4
}
