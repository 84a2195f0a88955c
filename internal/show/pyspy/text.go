package pyspy

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Text writes each process that runs Python, with the innermost call of each thread first.
func Text(w io.Writer, r *report.Report, options Options) error {
	out := bufio.NewWriter(w)
	byID := map[int]*report.Process{}
	heading := func(p *report.Process) string {
		return fmt.Sprintf("Process %d: %s", p.PID, view.Escape(strings.Join(p.Command, " ")))
	}
	separator := ""
	for _, p := range r.Processes {
		byID[p.PID] = p
		if p.PythonVersion == "" {
			continue
		}
		fmt.Fprintf(out, "%s%s\nPython v%s (%s)\n", separator, heading(p), view.Escape(p.PythonVersion), view.Escape(p.Executable))
		if parent := byID[p.ParentPID]; parent != nil {
			fmt.Fprintln(out, "Parent", heading(parent))
		}
		fmt.Fprintln(out)
		for _, trace := range slices.Backward(tracesOf(p, options)) {
			writeTrace(out, trace)
		}
		separator = "\n" + strings.Repeat("-", 80) + "\n"
	}
	return out.Flush()
}

func writeTrace(out *bufio.Writer, trace Trace) {
	state := "idle"
	name := ""
	if trace.Active {
		state = "active"
	}
	if trace.HoldsGIL {
		state += "+gil"
	}
	if trace.Name != nil {
		name = `: "` + view.Escape(*trace.Name) + `"`
	}
	fmt.Fprintf(out, "Thread %d (%s)%s\n", trace.TID, state, name)
	for _, f := range trace.Frames {
		place := f.ShortFile
		if f.Line > 0 {
			place = fmt.Sprint(place, ":", f.Line)
		}
		fmt.Fprintf(out, "    %s (%s)\n", view.Escape(f.Name), view.Escape(place))
		for i, each := range f.Locals {
			if i == 0 || each.Argument != f.Locals[i-1].Argument {
				fmt.Fprintln(out, "       ", map[bool]string{true: "Arguments:", false: "Locals:"}[each.Argument])
			}
			fmt.Fprintf(out, "            %s: %s\n", view.Escape(each.Name), view.Escape(each.Value))
		}
	}
}
