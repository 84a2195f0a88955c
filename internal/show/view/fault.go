package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// faultFacts says what the processor was doing.
func faultFacts(crash *report.Crash) (facts []Fact) {
	doing := Escape(crash.Instruction)
	if crash.Access != "" {
		doing = Join(", by ", map[report.Access]string{
			report.Read: "a read", report.Write: "a write", report.Execute: "a jump to what is not code",
		}[crash.Access], doing)
	}
	facts = append(facts, Fact{"fault", doing})
	if m := crash.Mapping; m != nil {
		name := Escape(m.Path)
		if m.Deleted {
			name += " (deleted)"
		}
		facts = append(facts, Fact{"mapping", Join("  ", name, fmt.Sprintf("%v-%v", m.Start, m.End), Escape(m.Permissions))})
	}
	return facts
}

// codeFacts shows the blamed C frame, and the first few of the program's own below it.
func codeFacts(p *report.Process) (facts []Fact) {
	const mostBelow = 3
	blamed := p.Crash.Frame
	if blamed == nil {
		return nil
	}
	facts = append([]Fact{{"C", DescribeFrame(blamed)}, {"", Source(blamed)}}, variableFacts(blamed)...)
	reached := false
	shown := 0
	for i := 0; len(p.Threads) > 0 && i < len(p.Threads[0].Frames) && shown < mostBelow; i++ {
		f := &p.Threads[0].Frames[i]
		if reached && len(f.Locals) > 0 && f.Kind == report.Native && !known.IsRuntimeCode(f.Site) && !known.IsGlue(f.Site) {
			facts = append(append(facts, Fact{"below", DescribeFrame(f)}), variableFacts(f)...)
			shown++
		}
		reached = reached || isSame(f, blamed)
	}
	return facts
}

// isSame holds across saving, after which a verdict's frame is a copy.
func isSame(f, g *report.Frame) bool {
	return g != nil && f.Kind == g.Kind && f.SP == g.SP && f.Offset == g.Offset && f.Function == g.Function && f.Line == g.Line
}

// variableFacts writes a frame as a call, and then its other variables.
func variableFacts(f *report.Frame) []Fact {
	const longest = 400
	var arguments, others []string
	for _, local := range f.Locals {
		if text := Escape(local.Name + "=" + local.Value); local.Argument {
			arguments = append(arguments, text)
		} else {
			others = append(others, text)
		}
	}
	call := ""
	if len(arguments) > 0 {
		call = Escape(known.BaseName(f.Function)) + "(" + Clip(strings.Join(arguments, ", "), longest) + ")"
	}
	return []Fact{{"", call}, {"", Clip(strings.Join(others, ", "), longest)}}
}

// lastWordsFacts gives the end of standard error too, unless the message has been taken from it.
func lastWordsFacts(crash *report.Crash) []Fact {
	const linesShown, longest = 3, 300
	message, _, _ := strings.Cut(crash.Message, "\nException raised from") // PyTorch adds its own backtrace
	if crash.MessageFromStderr {
		return []Fact{{"stderr", Escape(message)}}
	}
	facts := []Fact{{"message", Escape(message)}}
	label := "stderr"
	lines := strings.Split(strings.TrimSpace(crash.Stderr), "\n")
	for _, line := range lines[max(len(lines)-linesShown, 0):] {
		if message == "" && crash.ExitStatus == nil && strings.TrimSpace(line) != "" {
			facts = append(facts, Fact{label, Clip(Escape(line), longest)})
			label = ""
		}
	}
	return facts
}

// Registers lists a crash's, in an order that puts r8 before r10.
func Registers(crash *report.Crash) (facts []Fact) {
	names := slices.SortedFunc(maps.Keys(crash.Registers), func(a, b string) int {
		const digits = "0123456789"
		stemA := strings.TrimRight(a, digits)
		stemB := strings.TrimRight(b, digits)
		return cmp.Or(strings.Compare(stemB[:min(len(stemB), 1)], stemA[:min(len(stemA), 1)]), len(stemB)-len(stemA),
			strings.Compare(stemA, stemB), len(a)-len(b), strings.Compare(a, b))
	})
	for _, name := range names {
		facts = append(facts, Fact{Escape(name), crash.Registers[name].String()})
	}
	return facts
}

// Lines escapes each line of a text.
func Lines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, Escape(strings.TrimRight(line, "\r\n")))
	}
	return lines
}
