package profile

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
)

// writeFolded writes a line for each stack: its frames, outermost first and joined by semicolons, then its count.
func writeFolded(p *Profile, w io.Writer) error {
	labels := make([]string, len(p.frames))
	for i, f := range p.frames {
		label := f.name
		if place := f.place(); f.line > 0 {
			label = fmt.Sprintf("%s (%s:%d)", f.name, place, f.line)
		} else if place != "" {
			label = fmt.Sprintf("%s (%s)", f.name, place)
		}
		labels[i] = strings.ReplaceAll(label, ";", `\x3b`)
	}
	out := bufio.NewWriter(w)
	for stack, count := range p.tree.stacks {
		separator := ""
		for _, index := range slices.Backward(stack) {
			fmt.Fprint(out, separator, labels[index])
			separator = ";"
		}
		fmt.Fprintf(out, " %d\n", count)
	}
	return out.Flush()
}
