package profile

import (
	"cmp"
	"io"
	"slices"

	pprof "github.com/google/pprof/profile"

	"github.com/pystackx/pystackx/internal/words"
)

func writePprof(p *Profile, w io.Writer) error {
	clock := &pprof.ValueType{Type: string(p.Clock), Unit: "nanoseconds"}
	b := pprofBuilder{functions: map[pprofName]*pprof.Function{}, mappings: map[Mapping]*pprof.Mapping{}}
	b.Profile = &pprof.Profile{
		SampleType:    []*pprof.ValueType{{Type: "samples", Unit: "count"}, clock},
		PeriodType:    clock,
		Period:        int64(p.Period),
		TimeNanos:     p.Start.UnixNano(),
		DurationNanos: int64(p.Duration),
		Comments:      []string{p.Summary},
	}
	// The first mapping names the profile, and holds what has no address: Python's frames and the labels.
	b.mapping(Mapping{Path: p.Title})
	for i, f := range p.frames {
		location := &pprof.Location{ID: uint64(i) + 1, Mapping: b.Mapping[0]}
		location.Line = []pprof.Line{{Function: b.function(f), Line: int64(f.line)}}
		if at, isMapped := p.places[int32(i)]; isMapped {
			location.Mapping = b.mapping(at.mapping)
			location.Address = at.pc
		}
		b.Location = append(b.Location, location)
	}
	for leaf, stack := range p.tree.stacks {
		count := p.tree.nodes[leaf].count
		sample := &pprof.Sample{Value: []int64{int64(count), int64(count) * int64(p.Period)}}
		for _, index := range slices.Backward(stack) {
			sample.Location = append(sample.Location, b.Location[index])
		}
		b.Sample = append(b.Sample, sample)
	}
	return b.Write(w)
}

type pprofName struct{ name, file string }

// A pprofBuilder adds each function and each mapping once.
type pprofBuilder struct {
	*pprof.Profile
	functions map[pprofName]*pprof.Function
	mappings  map[Mapping]*pprof.Mapping
}

func (b *pprofBuilder) function(f frame) *pprof.Function {
	key := pprofName{name: f.name, file: cmp.Or(f.file, f.module)}
	if b.functions[key] == nil {
		// With no system name, pprof does not take "<module>" for a C++ template and strip it.
		b.functions[key] = &pprof.Function{ID: uint64(len(b.Function)) + 1, Name: key.name, Filename: key.file}
		b.Function = append(b.Function, b.functions[key])
	}
	return b.functions[key]
}

func (b *pprofBuilder) mapping(m Mapping) *pprof.Mapping {
	if b.mappings[m] == nil {
		// HasFunctions keeps pprof from looking for the file.
		b.mappings[m] = &pprof.Mapping{
			ID:           uint64(len(b.Mapping)) + 1,
			File:         words.Escape(m.Path),
			BuildID:      m.BuildID,
			Start:        m.Start,
			Limit:        m.End,
			Offset:       m.Offset,
			HasFunctions: true,
		}
		b.Mapping = append(b.Mapping, b.mappings[m])
	}
	return b.mappings[m]
}
