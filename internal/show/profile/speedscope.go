package profile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/pystackx/pystackx/internal/version"
)

// writeSpeedscope writes a profile for each thread, in order of time. What is not on the timeline is merged in a last one.
func writeSpeedscope(p *Profile, w io.Writer) error {
	out := &list{Writer: bufio.NewWriter(w)}
	profiles := out.open(object{
		"$schema":            "https://www.speedscope.app/file-format-schema.json",
		"exporter":           "pystackx@" + version.Number,
		"name":               p.Title,
		"shared":             object{"frames": p.speedscopeFrames()},
		"activeProfileIndex": 0,
	}, "profiles")
	unwritten := slices.Clone(p.tree.nodes)
	for _, t := range p.tracks() {
		counted := slices.DeleteFunc(t.spans, func(s span) bool { return !s.counted })
		for _, s := range counted {
			unwritten[s.node].count -= int(s.samples)
		}
		if len(counted) > 0 {
			p.writeSampled(profiles, p.speedscopeName(t.thread), counted)
		}
	}
	// speedscope refuses a file with no profile.
	if rest := spansOf(unwritten); len(rest) > 0 || !profiles.started {
		p.writeSampled(profiles, p.Title+", in no order of time", rest)
	}
	fmt.Fprintln(out.Writer, "]}")
	return out.Flush()
}

func (p *Profile) speedscopeFrames() []object {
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
	return frames
}

// spansOf gives the samples of some nodes the shape of spans, with no times.
func spansOf(nodes []node[int32]) (spans []span) {
	for at, n := range nodes {
		for left := n.count; left > 0; left -= maxSamples {
			spans = append(spans, span{node: int32(at), samples: int32(min(left, maxSamples))})
		}
	}
	return spans
}

func (p *Profile) speedscopeName(t *Thread) string {
	name := fmt.Sprintf(`Thread %d "%s"`, t.TID, t.Name)
	if p.Tree {
		return fmt.Sprint("Process ", t.Process.PID, " ", name)
	}
	return name
}

func (p *Profile) writeSampled(profiles *list, name string, spans []span) {
	seconds := func(samples int32) float64 { return float64(samples) * p.Period.Seconds() }
	total := 0.0
	for _, s := range spans {
		total += seconds(s.samples)
	}
	about := object{"type": "sampled", "name": name, "unit": "seconds", "startValue": 0, "endValue": total}
	stacks := profiles.open(about, "samples")
	var stack []int32
	for node := range p.weightedSamples(spans) {
		stack = p.tree.path(node, stack)
		stacks.add(stack)
	}
	fmt.Fprint(profiles.Writer, `],"weights":[`)
	weights := list{Writer: profiles.Writer}
	for _, samples := range p.weightedSamples(spans) {
		weights.add(seconds(samples))
	}
	fmt.Fprint(profiles.Writer, "]}")
}

// weightedSamples yields each span's node with its number of samples. In py-spy's style it yields each sample by
// itself, as py-spy's readers may count the samples and not look at their weights.
func (p *Profile) weightedSamples(spans []span) iter.Seq2[int32, int32] {
	return func(yield func(node, samples int32) bool) {
		for _, s := range spans {
			weight := s.samples
			if p.style.PySpy {
				weight = 1
			}
			for left := s.samples; left > 0; left -= weight {
				if !yield(s.node, weight) {
					return
				}
			}
		}
	}
}
