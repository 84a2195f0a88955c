package tests

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// A stepper is a target whose one thread the test moves an instruction at a time.
// It follows each call and return, and so knows the C stack without unwinding it.
type stepper struct {
	native.Target
	t     *testing.T
	pid   int
	regs  unix.PtraceRegs
	calls []report.Addr // the CFAs of the calls made since stepping began
}

func (s *stepper) Observe(tid int, _ native.Effort, read func(native.Thread)) error {
	thread, err := native.AMD64.ThreadFromKernel(unsafe.Slice((*byte)(unsafe.Pointer(&s.regs)), unsafe.Sizeof(s.regs)))
	thread.TID = tid
	thread.State = native.Stopped
	read(thread)
	return err
}

func (s *stepper) await() {
	_, err := unix.Wait4(s.pid, nil, unix.WALL, nil)
	testbed.Check(s.t, err)
	testbed.Check(s.t, unix.PtraceGetRegs(s.pid, &s.regs))
}

func (s *stepper) step() {
	before := s.regs
	testbed.Check(s.t, unix.PtraceSingleStep(s.pid))
	s.await()
	pushed, _ := native.ReadPointer(s, native.Addr(s.regs.Rsp))
	if length := uint64(pushed) - before.Rip; s.regs.Rsp == before.Rsp-8 && length >= 2 && length <= 8 && s.regs.Rip != uint64(pushed) {
		s.calls = append(s.calls, report.Addr(before.Rsp))
	}
	for len(s.calls) > 0 && s.calls[len(s.calls)-1] <= report.Addr(s.regs.Rsp) {
		s.calls = s.calls[:len(s.calls)-1]
	}
}

func (s *stepper) wrongCStack(thread *report.Thread) string {
	frames := ofKind(thread, report.Native)
	if len(frames) < len(s.calls) || !slices.EqualFunc(frames[len(frames)-len(s.calls):], s.calls, func(f report.Frame, cfa report.Addr) bool { return f.CFA == cfa }) {
		return fmt.Sprint("the innermost C frames should be ", s.calls)
	}
	return ""
}

// wrongChange checks one instruction's effect: frames keep their addresses, at most one comes or goes, and a new one is at its start.
func (g callGraph) wrongChange(before, after []report.Frame) string {
	common := min(len(before), len(after))
	for i := range common {
		if before[i].Function != after[i].Function || before[i].CFA != after[i].CFA {
			return fmt.Sprintf("%s at %v became %s at %v", before[i].Function, before[i].CFA, after[i].Function, after[i].CFA)
		}
	}
	if max(len(before), len(after)) > common+1 {
		return fmt.Sprintf("the depth went from %d to %d", len(before), len(after))
	}
	if last := after[len(after)-1]; len(after) > len(before) && last.Function != "produce" && last.Line > g.definition(last.Line)+1 {
		return fmt.Sprintf("%s began at line %d", last.Function, last.Line)
	}
	return ""
}

func TestStressEveryInstruction(t *testing.T) {
	graph := readCallGraph(t)
	applies := func(p testbed.Python) bool {
		return rounds(0, 1) == 1 || stressed(p) || named("3.10", "3.15", "debian")(p)
	}
	onEachPython(t, applies, func(t *testing.T, python testbed.Python) {
		runtime.LockOSThread() // never unlocked: the tracing ends with this thread
		s := &stepper{t: t, pid: startBusy(t, python, "stepped").PID()}
		target, err := live.Open(s.pid)
		testbed.Check(t, err)
		defer target.Close()
		s.Target = target
		testbed.Await(t, "it is at work", func() bool { return slices.Contains(functions(dump(t, s.pid).Threads[0].Frames), "work") })
		testbed.Check(t, unix.PtraceSeize(s.pid))
		testbed.Check(t, unix.PtraceInterrupt(s.pid))
		s.await()
		var previous []report.Frame
		steps := rounds(1500, 12000)
		unsure := 0
		for i := range steps {
			s.step()
			process, err := inspect.Process(t.Context(), s, inspect.Options{Detail: symbolize.AddressesOnly})
			testbed.Check(t, err)
			thread := process.Threads[0]
			frames := ofKind(thread, report.Python)
			problem := s.wrongCStack(thread) + graph.impossible(thread)
			switch {
			case thread.Unsure != "":
				unsure++
				frames = nil
			case !slices.Contains(functions(frames), "worker"):
				problem += "worker is missing"
			case previous != nil:
				problem += graph.wrongChange(previous, frames)
			}
			if problem != "" {
				t.Fatalf("step %d at %#x: %s %s", i, s.regs.Rip, problem, describe(thread))
			}
			previous = frames
		}
		t.Logf("%d instructions, all right; %d (%.2f%%) marked unsure", steps, unsure, 100*float64(unsure)/float64(steps))
		if unsure*25 > steps {
			t.Error("too many")
		}
	})
}
