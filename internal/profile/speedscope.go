package profile

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
)

// writeSpeedscope writes one sampled profile. Its stacks are merged, so they are in no order of time.
func writeSpeedscope(p *Profile, w io.Writer) error {
	type object = map[string]any
	frames, samples, weights, total := []object{}, [][]int32{}, []float64{}, 0.0
	for _, f := range p.frames {
		described := object{"name": f.name}
		if file := cmp.Or(f.file, f.module); file != "" {
			described["file"] = file
		}
		if f.line > 0 {
			described["line"] = f.line
		}
		frames = append(frames, described)
	}
	for stack, count := range p.tree.stacks {
		outermostFirst, weight := slices.Clone(stack), float64(count)*p.Period.Seconds()
		slices.Reverse(outermostFirst)
		samples, weights, total = append(samples, outermostFirst), append(weights, weight), total+weight
	}
	return json.NewEncoder(w).Encode(object{
		"$schema": "https://www.speedscope.app/file-format-schema.json", "exporter": "pystackx", "name": p.Title,
		"shared": object{"frames": frames},
		"profiles": []object{{
			"type": "sampled", "name": p.Title, "unit": "seconds", "startValue": 0, "endValue": total, "samples": samples, "weights": weights,
		}},
	})
}
