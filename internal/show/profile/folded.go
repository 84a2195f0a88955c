package profile

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// writeFolded writes a line for each stack: its frames, outermost first and joined by semicolons, then its count.
func writeFolded(p *Profile, w io.Writer) error {
	labels := make([]string, len(p.frames))
	for i, f := range p.frames {
		labels[i] = strings.ReplaceAll(f.label(), ";", `\x3b`)
	}
	out := bufio.NewWriter(w)
	for leaf, stack := range p.tree.stacks {
		separator := ""
		for _, index := range stack {
			fmt.Fprint(out, separator, labels[index])
			separator = ";"
		}
		fmt.Fprintf(out, " %d\n", p.tree.nodes[leaf].count)
	}
	return out.Flush()
}
