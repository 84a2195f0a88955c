package pyspy

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// Text writes each process that runs Python, with the innermost call of each thread first.
func Text(w io.Writer, r *report.Report, options Options) error {
	out := bufio.NewWriter(w)
	byID := map[int]*report.Process{}
	separator := ""
	for _, p := range r.Processes {
		byID[p.PID] = p
		if p.PythonVersion == "" {
			continue
		}
		fmt.Fprintln(out, separator+headingOf(p))
		fmt.Fprintf(out, "Python v%s (%s)\n", words.Escape(p.PythonVersion), words.Escape(p.Executable))
		if parent := byID[p.ParentPID]; parent != nil {
			fmt.Fprintln(out, "Parent", headingOf(parent))
		}
		fmt.Fprintln(out)
		for _, trace := range slices.Backward(tracesOf(p, options)) {
			writeTrace(out, trace)
		}
		separator = "\n" + strings.Repeat("-", 80) + "\n"
	}
	return out.Flush()
}

func headingOf(p *report.Process) string {
	return fmt.Sprintf("Process %d: %s", p.PID, words.Escape(strings.Join(p.Command, " ")))
}

func writeTrace(out *bufio.Writer, trace Trace) {
	state := "idle"
	if trace.Active {
		state = "active"
	}
	if trace.HoldsGIL {
		state += "+gil"
	}
	name := ""
	if trace.Name != nil {
		name = ": " + words.Quote(*trace.Name)
	}
	fmt.Fprintf(out, "Thread %d (%s)%s\n", trace.TID, state, name)
	for _, f := range trace.Frames {
		place := f.ShortFile
		if f.Line > 0 {
			place = fmt.Sprint(place, ":", f.Line)
		}
		fmt.Fprintf(out, "    %s (%s)\n", words.Escape(f.Name), words.Escape(place))
		writeLocals(out, f.Locals)
	}
}

func writeLocals(out *bufio.Writer, locals []local) {
	lastHeading := ""
	for _, variable := range locals {
		heading := "Locals:"
		if variable.Argument {
			heading = "Arguments:"
		}
		if heading != lastHeading {
			fmt.Fprintf(out, "        %s\n", heading)
			lastHeading = heading
		}
		fmt.Fprintf(out, "            %s: %s\n", words.Escape(variable.Name), words.Escape(variable.Value))
	}
}
