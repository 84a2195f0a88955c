package profile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

// A message is an encoded protocol buffer. pprof's own package would add half a millisecond to the start of every dump.
type message []byte

func (m message) number(field, value int) message {
	return binary.AppendUvarint(binary.AppendUvarint(m, uint64(field)<<3), uint64(value))
}

func (m message) bytes(field int, value []byte) message {
	return append(binary.AppendUvarint(binary.AppendUvarint(m, uint64(field)<<3|2), uint64(len(value))), value...)
}

// numbers makes a message whose fields from the first on are these.
func numbers(values ...int) (m message) {
	for i, value := range values {
		m = m.number(i+1, value)
	}
	return m
}

// Fields of Profile in profile.proto.
const (
	sampleTypeField = iota + 1
	sampleField
	mappingField
	locationField
	functionField
	stringField
	_
	_
	startField
	durationField
	periodTypeField
	periodField
	commentField
)

func writePprof(p *Profile, w io.Writer) error {
	const linesField, hasFunctionsField = 4, 7
	var out message
	texts := map[string]int{}
	text := func(s string) int {
		if _, known := texts[s]; !known {
			texts[s], out = len(texts), out.bytes(stringField, []byte(s))
		}
		return texts[s]
	}
	add := func(field int, m message) { out = out.bytes(field, m) }
	text("")
	clock := numbers(text(p.Clock), text("nanoseconds"))
	add(sampleTypeField, numbers(text("samples"), text("count")))
	add(sampleTypeField, clock)
	add(periodTypeField, clock)
	// One mapping that says it has its names keeps pprof from looking for binaries.
	add(mappingField, numbers(1, 0, 0, 0, text(p.Title)).number(hasFunctionsField, 1))
	functions := map[[2]string]int{}
	for i, f := range p.frames {
		function := [2]string{f.name, cmp.Or(f.file, f.module)}
		if functions[function] == 0 {
			// With no system name, pprof does not take "<module>" for a C++ template and strip it.
			functions[function] = len(functions) + 1
			add(functionField, numbers(functions[function], text(f.name), 0, text(function[1])))
		}
		add(locationField, numbers(i+1, 1).bytes(linesField, numbers(functions[function], f.line)))
	}
	for stack, count := range p.tree.stacks {
		var locations []byte
		for _, index := range stack {
			locations = binary.AppendUvarint(locations, uint64(index)+1)
		}
		add(sampleField, message{}.bytes(1, locations).number(2, count).number(2, count*int(p.Period)))
	}
	comment := text(p.Summary)
	out = out.number(startField, int(p.Start.UnixNano())).number(durationField, int(p.Duration)).number(periodField, int(p.Period)).number(commentField, comment)
	packed := gzip.NewWriter(w)
	_, err := packed.Write(out)
	return errors.Join(err, packed.Close())
}
