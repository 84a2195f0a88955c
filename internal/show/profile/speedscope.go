package profile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/pystackx/pystackx/internal/version"
)

type object = map[string]any

// A list writes JSON values with commas between them, as a timeline is too large to hold twice. Flush reports any failure.
type list struct {
	*bufio.Writer
	started bool
}

func (l *list) comma() {
	if l.started {
		_ = l.WriteByte(',')
	}
	l.started = true
}

func (l *list) add(value any) {
	l.comma()
	text, _ := json.Marshal(value) // only strings and numbers
	_, _ = l.Write(text)
}

// open writes an object but for its end, and the start of one more field.
func (l *list) open(fields object, key string) *list {
	l.comma()
	text, _ := json.Marshal(fields)
	fmt.Fprintf(l.Writer, `%s,"%s":[`, text[:len(text)-1], key)
	return &list{Writer: l.Writer}
}

// writeSpeedscope writes a profile for each thread, in order of time. What is not on the timeline is merged in a last one.
func writeSpeedscope(p *Profile, w io.Writer) error {
	frames := []object{}
	for _, f := range p.frames {
		described := object{"name": f.name}
		if file := cmp.Or(f.file, f.module); file != "" || p.style.PySpy {
			described["file"] = file
		}
		if f.line > 0 || p.style.PySpy {
			described["line"] = f.line
		}
		if p.style.PySpy {
			described["col"] = nil
		}
		frames = append(frames, described)
	}
	out := &list{Writer: bufio.NewWriter(w)}
	profiles := out.open(object{
		"$schema": "https://www.speedscope.app/file-format-schema.json", "exporter": "pystackx@" + version.Number, "name": p.Title,
		"shared": object{"frames": frames}, "activeProfileIndex": 0,
	}, "profiles")
	rest := slices.Clone(p.tree.nodes)
	for _, t := range p.tracks() {
		counted := slices.DeleteFunc(t.spans, func(s span) bool { return !s.counted })
		for _, s := range counted {
			rest[s.node].count -= int(s.samples)
		}
		if len(counted) > 0 {
			p.writeSampled(profiles, p.speedscopeName(t.thread), counted)
		}
	}
	var merged []span
	for at, n := range rest {
		for left := n.count; left > 0; left -= maxSamples {
			merged = append(merged, span{node: int32(at), samples: int32(min(left, maxSamples))})
		}
	}
	if len(merged) > 0 || !profiles.started {
		p.writeSampled(profiles, p.Title+", in no order of time", merged)
	}
	fmt.Fprintln(out.Writer, "]}")
	return out.Flush()
}

func (p *Profile) speedscopeName(t *Thread) string {
	name := fmt.Sprintf(`Thread %d "%s"`, t.TID, t.Name)
	if p.Tree {
		return fmt.Sprint("Process ", t.Process.PID, " ", name)
	}
	return name
}

func (p *Profile) writeSampled(profiles *list, name string, spans []span) {
	// py-spy's readers may count the samples, and not look at their weights.
	each := func(write func(s span, samples int32)) {
		for _, s := range spans {
			for i := int32(0); p.style.PySpy && i < s.samples; i++ {
				write(s, 1)
			}
			if !p.style.PySpy {
				write(s, s.samples)
			}
		}
	}
	total := 0.0
	for _, s := range spans {
		total += float64(s.samples) * p.Period.Seconds()
	}
	samples := profiles.open(object{"type": "sampled", "name": name, "unit": "seconds", "startValue": 0, "endValue": total}, "samples")
	var stack []int32
	each(func(s span, _ int32) {
		stack = p.tree.path(s.node, stack)
		samples.add(stack)
	})
	fmt.Fprint(profiles.Writer, `],"weights":[`)
	weights := list{Writer: profiles.Writer}
	each(func(_ span, samples int32) { weights.add(float64(samples) * p.Period.Seconds()) })
	fmt.Fprint(profiles.Writer, "]}")
}
