package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pystackx/pystackx/report"
)

// A Fact is one line of a verdict.
type Fact struct{ Label, Text string }

// CrashFacts is for a process that has a Crash.
func CrashFacts(p *report.Process) []Fact {
	crash := p.Crash
	signal := Escape(crash.Signal)
	switch {
	case crash.Signal == "":
	case crash.Address != nil:
		signal += " at address " + crash.Address.String()
	case crash.SenderPID != 0:
		signal += fmt.Sprintf(", sent by another process (pid %d)", crash.SenderPID)
	case crash.SentBy == report.AnotherProcess:
		signal += ", sent by another process (which one is not recorded)"
	case crash.SentBy == report.Itself:
		signal += ", raised by the process itself"
	}
	thread := fmt.Sprint(crash.TID)
	for _, t := range p.Threads {
		if t.TID == crash.TID && t.Name != "" {
			thread += " " + quoted(t.Name)
		}
	}
	exit := ""
	if crash.ExitStatus != nil {
		exit = fmt.Sprint("status ", *crash.ExitStatus)
	}
	facts := slices.Concat([]Fact{
		{"cause", Escape(crash.Explanation)}, {"signal", signal}, {"exit", exit}, {"thread", thread},
		{"test", testOf(crash.Test, crash.Worker)},
	}, lastWordsFacts(crash), []Fact{{"pending", Escape(crash.PythonException)}})
	if len(crash.Cycle) > 0 {
		cycle := Escape(strings.Join(crash.Cycle, " → "))
		facts = append(facts, Fact{"cycle", fmt.Sprintf("%s, %s times", cycle, Commas(crash.Repeats))})
	}
	facts = slices.Concat(facts, codeFacts(p), faultFacts(crash))
	if f := crash.PythonFrame; f != nil {
		inferred := ""
		if crash.InferredFrom != 0 {
			inferred = fmt.Sprintf("(inferred, from thread %d)", crash.InferredFrom)
		}
		facts = append(facts, Fact{"Python", Join("  ", DescribeFrame(f), inferred)}, Fact{"", Source(f)})
	}
	return append(facts, signatureFact(crash.Signature, crash.PreviousSignature))
}

func signatureFact(signature, previous string) Fact {
	if previous != "" {
		previous = "(was " + previous + ")"
	}
	return Fact{"signature", Escape(Join("  ", signature, previous))}
}

func testOf(test, worker string) string {
	if worker != "" {
		worker = "(on " + worker + ")"
	}
	return Escape(Join("  ", test, worker))
}

// HangFacts says why a tree was dumped, and where it was.
func HangFacts(hang *report.Hang) []Fact {
	after := (time.Duration(hang.Seconds*1000) * time.Millisecond).Round(100 * time.Millisecond).String()
	facts := []Fact{{"reason", cmp.Or(map[report.HangReason]string{
		report.Timeout: "timed out after " + after, report.IdleTimeout: "timed out after " + after + " with no output",
		report.Terminated: "SIGTERM after " + after, report.Requested: "SIGQUIT after " + after + "; the command goes on",
	}[hang.Reason], Escape(string(hang.Reason)))}}
	for _, stuck := range hang.Stuck {
		facts = append(facts, Fact{"process", fmt.Sprint(stuck.PID)}, Fact{"test", testOf(stuck.Test, stuck.Worker)})
		if f := stuck.PythonFrame; f != nil {
			facts = append(facts, Fact{"Python", DescribeFrame(f)}, Fact{"", Source(f)})
		}
	}
	return append(facts, signatureFact(hang.Signature, hang.PreviousSignature))
}

// DescribeFrame gives a frame on one short line.
func DescribeFrame(f *report.Frame) string { return DescribeFrameIn(f, math.MaxInt) }

// DescribeFrameIn shortens the frame's path to about room columns.
func DescribeFrameIn(f *report.Frame, room int) string {
	return Join("  ", ShortName(f), Position(f, room), Origin(f))
}
