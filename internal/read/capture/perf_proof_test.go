package capture

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// A scriptedProgram has one eval frame. A stack is written as its functions' letters, outermost first. All frames at one
// depth have the same address, as those of functions with as many variables do.
type scriptedProgram struct {
	history history
	codes   map[rune]*cpython.Code
	now     time.Time
}

func frameAddress(depth int) native.Addr  { return native.Addr(0x7000 + 0x100*depth) }
func bytecodeStart(name rune) native.Addr { return native.Addr(name) << 16 }

func (s *scriptedProgram) reading(stack string) laterReading {
	later := laterReading{states: []cpython.ThreadState{{Addr: 0x1000}}, whole: true}
	for depth, name := range stack {
		if s.codes[name] == nil {
			s.codes[name] = &cpython.Code{Name: string(name), FirstLine: 1}
		}
		later.frames = slices.Insert(later.frames, 0, cpython.Frame{Addr: frameAddress(depth), Code: s.codes[name]})
	}
	return later
}

// read notes a stack a millisecond after the last, and returns a time between the two.
func (s *scriptedProgram) read(stack string, hasRun bool) time.Time {
	between := s.now.Add(time.Microsecond)
	s.now = s.now.Add(time.Millisecond)
	now := moment{at: s.now}
	if hasRun {
		now.ranSince = between
	}
	s.history.note(s.reading(stack), now, func(frame *cpython.Frame) native.Range {
		start := bytecodeStart(rune(frame.Code.Name[0]))
		return native.Range{Start: start, End: start + 100}
	})
	return between
}

func TestWhatASampleProves(t *testing.T) {
	into := func(name rune) native.Addr { return bytecodeStart(name) + 10 }
	repeat := func(stacks string, count int) []string { return strings.Fields(strings.Repeat(stacks+" ", count)) }
	type values = []native.Addr
	for name, each := range map[string]struct {
		// earlier are the readings for earlier samples, and watched those made since the last of them.
		earlier, watched []string
		registers, slots values
		later            string
		// want has "?" for what is unknown, and "-" after a frame that has no line.
		want string
	}{
		"a long call":                  {earlier: repeat("ma", 20), registers: values{frameAddress(1), into('a')}, later: "ma", want: "ma"},
		"the first sample":             {registers: values{frameAddress(1), into('a')}, later: "ma", want: "?a"},
		"a short call that goes on":    {earlier: repeat("ma mb", 20), registers: values{frameAddress(1), into('a')}, later: "ma", want: "ma"},
		"a short call that is over":    {earlier: repeat("ma mb", 20), registers: values{frameAddress(1), into('a')}, later: "mb", want: "m-?"},
		"a call that has only begun":   {earlier: repeat("ma m", 20), registers: values{frameAddress(0), into('m')}, later: "ma", want: "m"},
		"a return to the caller":       {earlier: repeat("ma m", 20), registers: values{frameAddress(1), into('a')}, later: "m", want: "m-?"},
		"a stale register":             {earlier: repeat("ma mb", 20), registers: values{frameAddress(1), into('a'), into('b')}, later: "mb", want: "m-?"},
		"a stale slot":                 {earlier: repeat("ma mb", 20), registers: values{frameAddress(1), into('a')}, slots: values{into('b')}, later: "mb", want: "m-?"},
		"a register over a stale slot": {earlier: repeat("ma mb", 20), registers: values{frameAddress(1), into('a')}, slots: values{into('b')}, later: "ma", want: "ma"},
		"a pointer in a slot":          {earlier: repeat("ma mb", 20), registers: values{frameAddress(1)}, slots: values{into('a')}, later: "ma", want: "ma"},
		"two in slots":                 {earlier: repeat("ma mb", 20), registers: values{frameAddress(1)}, slots: values{into('a'), into('b')}, later: "ma", want: "m-?"},
		"two in slots, in a long call": {earlier: slices.Concat(repeat("mb", 20), repeat("ma", 20)), registers: values{frameAddress(1)}, slots: values{into('a'), into('b')}, later: "ma", want: "ma"},
		"a helper of short calls":      {earlier: repeat("mah mbh", 20), registers: values{frameAddress(2), into('h')}, later: "mbh", want: "m-?h"},
		"a helper of long calls":       {earlier: slices.Concat(repeat("mah", 20), repeat("mbh", 3)), registers: values{frameAddress(2), into('h')}, later: "mbh", want: "mbh"},
		"a caller that has changed":    {earlier: repeat("mah", 20), registers: values{frameAddress(2), into('h')}, later: "mbh", want: "m-?h"},
		"in step with the samples":     {earlier: repeat("mbh", 20), watched: []string{"mah", "mah", "mah", "mbh"}, registers: values{frameAddress(2), into('h')}, later: "mbh", want: "m-?h"},
		"a build that shows nothing":   {earlier: repeat("ma", 20), later: "ma", want: "ma"},
	} {
		program := scriptedProgram{codes: map[rune]*cpython.Code{}, now: time.Unix(1, 0)}
		for _, stack := range each.earlier {
			program.read(stack, true)
		}
		for _, stack := range each.watched {
			program.read(stack, false)
		}
		notBefore := program.read(each.later, true)
		later := program.reading(each.later)
		var proposed []*cpython.Frame
		for i := range slices.Backward(later.frames) {
			proposed = append(proposed, &later.frames[i])
		}
		held := evalValues{registers: each.registers, all: slices.Concat(each.registers, each.slots)}
		if got := spell(program.history.proofFor(later, notBefore).framesOf(held, proposed)); got != each.want {
			t.Errorf("%s: %q, want %q", name, got, each.want)
		}
	}
}

func spell(frames []*cpython.Frame) string {
	var text strings.Builder
	for _, frame := range frames {
		switch {
		case frame.Code == nil:
			text.WriteString("?")
		case frame.Line() == 0:
			text.WriteString(frame.Code.Name + "-")
		default:
			text.WriteString(frame.Code.Name)
		}
	}
	return text.String()
}
