package crash

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/diagnose/verdict"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/testbed/fake"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

const (
	pid                 = 100
	codeAt, heapAt      = 0x40_0000, 0x50_0000
	stackEnd, stackSize = 0x7000_0000, 1 << 20
	usualSP, frameSize  = stackEnd + stackSize/2, 0x400
)

// A scene is a crashed thread on x86-64, whose frames each take frameSize.
type scene struct {
	*fake.Target
	read   capture.Thread
	thread report.Thread
}

// newScene takes the functions innermost first. "|" is a signal's frame, and a name with a leading "." is in libc.
func newScene(signal native.Signal, sp native.Addr, functions string) *scene {
	signal.TID = pid
	s := &scene{Target: &fake.Target{Info: native.Process{PID: pid, Arch: native.AMD64, Signal: &signal}}}
	s.MapData(codeAt, 4096)
	s.MapData(heapAt, 4096)
	s.MapData(stackEnd, stackSize)
	for i, function := range strings.Fields(functions) {
		frame := native.Frame{PC: codeAt, SP: sp.Add(i * frameSize), CFA: sp.Add((i + 1) * frameSize), Signal: function == "|"}
		site := &report.Site{Kind: report.Native, Function: function, Module: "/ext.so", SignalFrame: frame.Signal}
		if name, inLibc := strings.CutPrefix(function, "."); inLibc {
			site.Function = name
			site.Module = "/libc.so.6"
			site.Role = report.System
		}
		s.read.Stack.Frames = append(s.read.Stack.Frames, frame)
		s.thread.Frames = slices.Insert(s.thread.Frames, 0, report.Frame{Site: site})
	}
	return s
}

// trap writes a page fault into the context that the kernel keeps in a signal's frame.
func (s *scene) trap(address uint64) {
	const rip, trapNumber, cr2, pageFault = 168, 200, 216, 14
	at := slices.IndexFunc(s.read.Stack.Frames, func(f native.Frame) bool { return f.Signal })
	sp := s.read.Stack.Frames[at].SP
	s.Put(sp+rip, uint64(codeAt))
	s.Put(sp+trapNumber, uint64(pageFault))
	s.Put(sp+cr2, address)
}

// throw lays out a std::runtime_error, and leaves its address in the innermost frame.
func (s *scene) throw() {
	const header, info, baseInfo, table, names = heapAt + 0x100, heapAt + 0x200, heapAt + 0x240, heapAt + 0x280, heapAt + 0x300
	s.Put(header-80, uint64(info))
	s.Put(header, uint64(gnuClass))
	s.Put(header+objectOffset, uint64(table), uint64(names+0x80))
	s.Put(info+nameOffset, uint64(names), uint64(baseInfo))
	s.Put(baseInfo+nameOffset, uint64(names+0x40))
	s.Put(table+whatOffset, uint64(codeAt+0x100))
	s.Put(codeAt+0x100, "\x48\x8b\x47\x08\xc3") // mov 8(%rdi), %rax; ret
	s.Put(names, "St13runtime_error")
	s.Put(names+0x40, "St9exception")
	s.Put(names+0x80, "no luck")
	s.Put(usualSP+8, uint64(header))
}

func (s *scene) explain() *report.Crash {
	space, _ := native.NewSpace(s)
	crash := Read(&capture.Process{Target: s, Info: s.Info, Space: space}, &s.read, &s.thread)
	s.thread.TID = pid
	verdict.Draw(&report.Process{PID: pid, Crash: crash, Threads: []*report.Thread{&s.thread}}, owner.Rules{}, "")
	return crash
}

func TestEachRuleOfACrash(t *testing.T) {
	fault := func(at native.Addr) native.Signal {
		return native.Signal{Number: syscall.SIGSEGV, Origin: native.Fault, Address: at}
	}
	raised := func(number syscall.Signal) native.Signal {
		return native.Signal{Number: number, Origin: native.Sent, Sender: pid}
	}
	protection := native.Signal{Number: syscall.SIGSEGV, Origin: native.Kernel}
	for _, c := range []struct {
		name      string
		signal    native.Signal
		sp        native.Addr
		functions string
		setUp     func(*scene)
		want      string
	}{
		{"null", fault(8), usualSP, "parse", nil, "SIGSEGV null-dereference at 0x8 in parse"},
		{"wild", fault(0x1234_5678), usualSP, ".memcpy parse", nil, "SIGSEGV invalid-access at 0x12345678 in parse"},
		{"a jump", fault(codeAt), usualSP, "parse", nil, "SIGSEGV invalid-jump at 0x400000 in parse"},
		{"a return to nowhere", protection, usualSP, "parse", func(s *scene) { s.Put(codeAt, "\xc3") },
			"SIGSEGV invalid-jump in parse"},
		{"no address", protection, usualSP, "parse", nil, "SIGSEGV invalid-access in parse"},
		{"the stack's end", fault(stackEnd - 8), stackEnd, "parse", nil, "SIGSEGV stack-overflow at 0x6ffffff8 in parse"},
		{"no room for a handler", protection, stackEnd + 64, "parse", nil, "SIGSEGV stack-overflow in parse"},
		{"sent", native.Signal{Number: syscall.SIGSEGV, Origin: native.Sent, Sender: 7}, usualSP, "parse", nil,
			"SIGSEGV  by another process in parse"},
		{"passed on by faulthandler", raised(syscall.SIGSEGV), usualSP, ".raise faulthandler_fatal_error | parse",
			func(s *scene) { s.trap(16) }, "SIGSEGV null-dereference at 0x10 in parse"},
		{"a shrunken file, passed on", raised(syscall.SIGBUS), usualSP, ".raise handler | parse",
			func(s *scene) { s.trap(0x9000_0000) }, "SIGBUS bus-error at 0x90000000 in parse"},
		{"faulthandler crashes in its turn", fault(0x1234_5678), usualSP, "dump faulthandler_fatal_error | parse",
			func(s *scene) { s.trap(16) }, "SIGSEGV null-dereference at 0x10 in parse"},
		{"a handler's own crash, after an old fault", fault(0x1234_5678), usualSP, "on_alarm | parse",
			func(s *scene) { s.trap(16) }, "SIGSEGV invalid-access at 0x12345678 in on_alarm"},
		{"abort", raised(syscall.SIGABRT), usualSP, ".raise .abort parse", nil, "SIGABRT abort by itself in parse"},
		{"an exception", raised(syscall.SIGABRT), usualSP, ".raise .abort .std::terminate .__cxa_throw parse", (*scene).throw,
			"SIGABRT uncaught-exception by itself in parse: std::runtime_error: no luck"},
		{"an old Python's fatal error", raised(syscall.SIGABRT), usualSP, ".raise .abort .Py_FatalError parse",
			func(s *scene) { s.Put(usualSP-9000, "Fatal Python error: it broke\n") },
			"SIGABRT fatal-python-error by itself in parse: it broke"},
	} {
		s := newScene(c.signal, c.sp, c.functions)
		if c.setUp != nil {
			c.setUp(s)
		}
		crash := s.explain()
		got := fmt.Sprint(crash.Signal, " ", crash.Kind)
		if crash.Address != nil {
			got += " at " + crash.Address.String()
		}
		if crash.SentBy != "" {
			got += " by " + string(crash.SentBy)
		}
		got = strings.TrimSuffix(got+" in "+crash.Frame.Function+": "+crash.Message, ": ")
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}
