package capture

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/internal/testbed/fake"
	"github.com/pystackx/pystackx/native"
)

func TestEachArmOfTheRetryLoop(t *testing.T) {
	const gently, forRegisters, firmly = native.Gently, native.ForRegisters, native.Firmly
	type script = []fake.Observation
	type efforts = []native.Effort
	code := fake.Assemble(t)
	moved := func(thread native.Thread) fake.Observation {
		return fake.Observation{Thread: thread, Err: native.ErrMoved}
	}
	for _, c := range []struct {
		name, calls string
		script      func(*fake.Stack) script
		efforts     efforts
		// frames is 0 for all that were built, and -1 for none.
		frames          int
		unsure, warning string
	}{
		{
			name: "asleep", calls: "plain", efforts: efforts{gently},
			script: func(s *fake.Stack) script { return script{{Thread: s.Sleeping()}} },
		},
		{
			name: "running", calls: "plain", efforts: efforts{gently},
			script: func(s *fake.Stack) script { return script{{Thread: s.Stopped(native.Running)}} },
		},
		{
			name: "woke once", calls: "plain", efforts: efforts{gently, gently},
			script: func(s *fake.Stack) script { return script{moved(s.Sleeping()), {Thread: s.Sleeping()}} },
		},
		{
			name: "wakes often, so it is stopped", calls: "plain", efforts: efforts{gently, gently, gently, gently, firmly},
			script: func(s *fake.Stack) script {
				return append(slices.Repeat(script{moved(s.Sleeping())}, 4), fake.Observation{Thread: s.Stopped(native.Sleeping)})
			},
		},
		{
			name: "out of time, it is still stopped once", calls: "plain", efforts: efforts{gently, gently, gently, firmly},
			script: func(s *fake.Stack) script {
				woke := slices.Repeat(script{moved(s.Sleeping())}, 3)
				woke[0].Before = func() { time.Sleep(retryWindow) }
				return append(woke, fake.Observation{Thread: s.Stopped(native.Sleeping)})
			},
		},
		{
			name: "let go in its stops, which is no reason to be firmer", calls: "plain",
			efforts: slices.Repeat(efforts{gently}, 7),
			script: func(s *fake.Stack) script {
				stopped := s.Stopped(native.Running)
				return append(slices.Repeat(script{moved(stopped)}, 6), fake.Observation{Thread: stopped})
			},
		},
		{
			name: "never still", calls: "plain", frames: -1, unsure: "changed too quickly",
			efforts: append(slices.Repeat(efforts{gently}, 4), slices.Repeat(efforts{firmly}, 8)...),
			script:  func(s *fake.Stack) script { return script{moved(s.Sleeping())} },
		},
		{
			name: "caught at last", calls: "plain",
			efforts: append(slices.Repeat(efforts{gently}, 4), slices.Repeat(efforts{firmly}, 10)...),
			script: func(s *fake.Stack) script {
				return append(slices.Repeat(script{moved(s.Sleeping())}, 13), fake.Observation{Thread: s.Stopped(native.Running)})
			},
		},
		{
			name: "cannot be stopped", calls: "plain", efforts: efforts{gently, gently, gently, gently, firmly},
			frames: -1, unsure: "read as it ran", warning: "has no C frames: not allowed",
			script: func(*fake.Stack) script {
				return script{moved(native.Thread{State: native.Running, Unstoppable: errors.New("not allowed")})}
			},
		},
		{
			name: "must not be stopped", calls: "plain", efforts: efforts{gently, gently, gently},
			frames: -1, unsure: "could not be stopped safely", warning: "has no C frames, since a stop could cut short",
			script: func(*fake.Stack) script {
				return script{moved(native.Thread{State: native.Running, Unstoppable: native.ErrUnsafe})}
			},
		},
		{
			name: "an error is not an exit", calls: "plain", efforts: efforts{gently},
			frames: -1, unsure: "could not be read", warning: "too many open files",
			script: func(*fake.Stack) script { return script{{Err: errors.New("too many open files")}} },
		},
		{
			name: "a register spares a guess", calls: "plain chained plain", efforts: efforts{gently, forRegisters},
			script: func(s *fake.Stack) script {
				return script{{Thread: s.Sleeping()}, {Thread: s.Stopped(native.Sleeping)}}
			},
		},
		{
			name: "a gap is read again once, with fresh mappings", calls: "plain opaque plain", efforts: efforts{gently, gently},
			script: func(s *fake.Stack) script { return script{{Thread: s.Stopped(native.Running)}} },
		},
		{
			name: "a core is read once, gap or not", calls: "plain opaque plain", efforts: efforts{gently},
			script: func(s *fake.Stack) script {
				thread := s.Stopped("")
				thread.Paused = false
				return script{{Thread: thread}}
			},
		},
		{
			name: "a panic costs one thread", calls: "plain", efforts: efforts{gently},
			frames: -1, unsure: "could not be read", warning: "broken",
			script: func(*fake.Stack) script { return script{{Before: func() { panic("broken") }}} },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			built := code.NewStack().Call(strings.Fields(c.calls)...)
			built.Script = c.script(built)
			got, warnings := readOnly(t, built)
			if c.name == "never still" && len(built.Efforts) <= maxElusiveAttempts { // how many more it gets depends on the clock
				built.Efforts = built.Efforts[:min(len(built.Efforts), maxAttempts)]
			}
			if !slices.Equal(built.Efforts, c.efforts) {
				t.Errorf("efforts %v, want %v", built.Efforts, c.efforts)
			}
			want := built.Calls
			if c.frames < 0 {
				want = nil
			}
			if !slices.EqualFunc(got.Stack.Frames, want, func(f native.Frame, call fake.Call) bool { return f.SP == call.SP }) {
				t.Errorf("frames %v, want %v", got.Stack.Frames, want)
			}
			for _, text := range [][2]string{{got.Unsure, c.unsure}, {warnings, c.warning}} {
				if !strings.Contains(text[0], text[1]) || text[1] == "" && text[0] != "" {
					t.Errorf("%q, want %q", text[0], text[1])
				}
			}
		})
	}
}

func readOnly(t *testing.T, target native.Target) (*Thread, string) {
	p, err := Open(target, Config{})
	testbed.Check(t, err)
	defer p.Close()
	result, err := p.ReadAll(t.Context())
	testbed.Check(t, err)
	return result.Threads[0], strings.Join(p.Warnings.List(), "\n")
}

// The stack that a signal handler interrupted is not known until the first stop is over.
func TestMemoryThatWasReadAfterAStopIsCopiedInTheNext(t *testing.T) {
	const elsewhere = 0x6000_0000
	built := fake.Assemble(t).NewStack().Call("plain", "allocates")
	built.MapData(elsewhere, 4096)
	thread := built.Stopped(native.Running)
	thread.Regs.Set(7, elsewhere+64) // the frame pointer still leads to the thread's own stack
	built.Script = []fake.Observation{{Thread: thread}}
	got, _ := readOnly(t, built)
	if len(built.Efforts) != 2 || got.Unsure != "" || !got.Stack.Complete || len(got.Stack.Frames) != 3 {
		t.Errorf("%d stops gave %+v", len(built.Efforts), got)
	}
}

func TestRegistersOfAShortStopOutliveAMove(t *testing.T) {
	built := fake.Assemble(t).NewStack().Call("plain", "chained", "plain")
	built.Script = []fake.Observation{{Thread: built.Sleeping(), Err: native.ErrMoved}, {Thread: built.Sleeping()}}
	p, err := Open(built, Config{})
	testbed.Check(t, err)
	defer p.Close()
	c := p.newReader(false)
	stopped := built.Stopped(native.Sleeping)
	stopped.TID = built.TIDs[0]
	c.previous = &reading{thread: &Thread{Thread: stopped}, late: true}
	for i, kept := range []bool{true, true, false} { // a move, a whole reading, and one that starts afresh
		if got, _ := c.readOnce(stopped.TID, stopped.TID, native.Gently, false); (got.Regs == stopped.Regs) != kept {
			t.Errorf("reading %d has %v", i, got.Regs)
		}
	}
}

func TestSameRegisters(t *testing.T) {
	const pc, sp = 0x1004, 0x8000
	for _, c := range []struct {
		name   string
		arch   native.Arch
		pc, sp native.Addr // in the stop
		same   bool
	}{
		{"in place", native.AMD64, pc, sp, true},
		{"in another call", native.AMD64, pc - 4, sp, false},
		{"at another depth", native.AMD64, pc, sp + 16, false},
		{"in place on arm64", native.ARM64, pc, sp, true},
		{"stepped back on arm64", native.ARM64, pc - 4, sp, true},
		{"in another call on arm64", native.ARM64, pc - 8, sp, false},
		{"at another depth on arm64", native.ARM64, pc - 4, sp - 4, false},
	} {
		asleep := c.arch.ThreadInSyscall(0, [6]uint64{}, sp, pc)
		stopped := c.arch.ThreadInSyscall(0, [6]uint64{}, c.sp, c.pc)
		if sameRegisters(&asleep, &stopped, c.arch) != c.same {
			t.Errorf("%s: want %v", c.name, c.same)
		}
	}
}

func TestStackThatNoStopIsLongEnoughFor(t *testing.T) {
	built := fake.Assemble(t).NewStack().Call("plain", "allocates")
	const first, stacks, size = 0x6000_0000, 2 * maxAttempts, 1 << 20
	for i := range stacks { // each stop finds it on a new stack, whose frame pointer leads to yet another
		thread := built.Stopped(native.Running)
		low := native.Addr(first + i*2*size)
		built.MapData(low, 4096)
		built.MapData(low+size, 4096)
		built.Put(low+size+64, uint64(0), built.Calls[2].PC)
		thread.Regs.Set(7, low+64)
		thread.Regs.Set(6, low+size+64)
		built.Script = append(built.Script, fake.Observation{Thread: thread})
	}
	got, _ := readOnly(t, built)
	if !strings.Contains(got.Unsure, "could not be copied in one short stop") || len(built.Efforts) > maxAttempts {
		t.Errorf("%d stops, and unsure is %q", len(built.Efforts), got.Unsure)
	}
}

func TestNoThreadLeftAndNoTimeLeft(t *testing.T) {
	built := fake.Assemble(t).NewStack()
	built.Script = []fake.Observation{{Err: native.ErrGone}}
	p, err := Open(built, Config{})
	testbed.Check(t, err)
	defer p.Close()
	if _, err := p.ReadAll(t.Context()); !errors.Is(err, ExitedError{PID: built.Info.PID}) {
		t.Error(err)
	}
	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if _, err := p.ReadAll(late); !errors.Is(err, context.DeadlineExceeded) || len(built.Efforts) != 1 {
		t.Errorf("%v, after %d looks at the thread", err, len(built.Efforts))
	}
}
