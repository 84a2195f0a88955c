package sample

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/internal/testbed/fake"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/perf"
)

func newSampler(t *testing.T, program *fake.Stack, config Config, keep profile.Keep) *Sampler {
	clock := profile.CPU
	if config.Idle {
		clock = profile.Wall
	}
	sampler, err := New(program, nil, config, profile.NewRecording(clock, keep))
	testbed.Check(t, err)
	return sampler
}

func neverOver() bool { return false }

// namesOf returns a stack's functions and marks, outermost first. The C frames must have been named.
func namesOf(calls []*profile.Call) string {
	var names []string
	for _, call := range calls {
		if len(call.Frames) == 0 {
			names = append(names, cmp.Or(call.Label, "unnamed"))
		}
		for _, frame := range call.Frames {
			names = append(names, frame.Function)
		}
	}
	return strings.Join(names, ";")
}

func TestWhatOneTickCounts(t *testing.T) {
	code := fake.Assemble(t)
	model := code.NewStack().Call("plain", "eval")
	const whole = "first;plain;eval"
	running := fake.Observation{Thread: model.Stopped(native.Running)}
	asleep := fake.Observation{Thread: model.Sleeping()}
	woke := fake.Observation{Thread: model.Sleeping(), Err: native.ErrMoved}
	notStopped := func(cause error) fake.Observation {
		return fake.Observation{Thread: native.Thread{State: native.Running, Unstoppable: cause}, Err: native.ErrMoved}
	}
	type script = []fake.Observation
	for name, each := range map[string]struct {
		config         Config
		script         script
		looks          int
		tally          profile.Tally
		stack, warning string
	}{
		"a running thread":         {Config{}, script{running}, 1, profile.Tally{Samples: 1}, whole, ""},
		"a sleeper uses no CPU":    {Config{}, script{asleep}, 1, profile.Tally{}, "", ""},
		"a sleeper uses wall time": {Config{Idle: true}, script{asleep}, 1, profile.Tally{Samples: 1}, whole, ""},
		"woke while being read":    {Config{Idle: true}, script{woke, asleep}, 2, profile.Tally{Samples: 1}, whole, ""},
		"never still":              {Config{Idle: true}, script{woke}, 4, profile.Tally{Lost: 1}, "", ""},
		"has exited":               {Config{}, script{{Err: native.ErrGone}}, 1, profile.Tally{}, "", ""},
		"no C frames are wanted":   {Config{HideNative: true}, script{running}, 1, profile.Tally{}, "", ""},
		"does not hold the GIL":    {Config{GIL: true}, script{running}, 0, profile.Tally{}, "", ""},
		"runs no Python":           {Config{PythonOnly: true, Idle: true}, script{running}, 0, profile.Tally{}, "", ""},
		"has no tasks":             {Config{Tasks: true}, script{running}, 1, profile.Tally{Samples: 1}, whole, ""},
		"an error": {
			Config{}, script{{Err: errors.New("too many open files")}}, 1, profile.Tally{Lost: 1}, "", "lost: too many open files"},
		"a panic": {
			Config{}, script{{Before: func() { panic("broken") }}}, 1, profile.Tally{Lost: 1}, "", "broken"},
		"cannot be stopped": {
			Config{}, script{notStopped(errors.New("gdb has it"))}, 1, profile.Tally{Lost: 1}, "", "stopped, as gdb has it"},
		"must not be stopped": {
			Config{}, script{notStopped(native.ErrUnsafe)}, 1, profile.Tally{Samples: 1, Cut: 1}, "[stack cut short]",
			"some samples have no C frames"},
	} {
		t.Run(name, func(t *testing.T) {
			program := code.NewStack().Call("plain", "eval").AsProgram(1)
			program.Script = each.script
			sampler := newSampler(t, program, each.config, profile.Keep{})
			sampler.Tick(neverOver)
			calls := sampler.threads.list[0].calls
			warnings := strings.Join(sampler.Close(), "\n")

			if got := namesOf(calls); got != each.stack {
				t.Errorf("stack %q, want %q", got, each.stack)
			}
			if sampler.into.Tally != each.tally {
				t.Errorf("tally %+v, want %+v", sampler.into.Tally, each.tally)
			}
			if want := slices.Repeat([]native.Effort{native.Gently}, each.looks); !slices.Equal(program.Efforts, want) {
				t.Errorf("efforts %v, want %v", program.Efforts, want)
			}
			if !strings.Contains(warnings, each.warning) {
				t.Errorf("warnings %q, want %q", warnings, each.warning)
			}
			if program.HandsOff != each.config.PythonOnly {
				t.Errorf("hands off: %v", program.HandsOff)
			}
		})
	}
}

func runningProgram(t *testing.T, threads int) *fake.Stack {
	program := fake.Assemble(t).NewStack().Call("plain").AsProgram(threads)
	program.Script = []fake.Observation{{Thread: program.Stopped(native.Running)}}
	return program
}

func TestTickEndsWithTheRecording(t *testing.T) {
	sampler := newSampler(t, runningProgram(t, 3), Config{}, profile.Keep{})
	defer sampler.Close()
	sampler.Tick(func() bool { return true })
	if sampler.into.Samples != 1 {
		t.Error(sampler.into.Samples, "samples, want only the first thread's")
	}
}

func TestThreadsComeAndGo(t *testing.T) {
	program := runningProgram(t, 3)
	all := program.TIDs
	program.TIDs = all[:2]
	sampler := newSampler(t, program, Config{ByProcess: true, ByThread: true}, profile.Keep{Timeline: true, Examples: true})
	defer sampler.Close()
	sampler.Tick(neverOver)

	program.TIDs = all[1:]
	testbed.Await(t, "the new thread is listed", func() bool { return sampler.listThreads()[1].TID == all[2] })
	if sampler.threads.byID[all[0]] != nil {
		t.Error("the thread that has exited is remembered")
	}
	sampler.Tick(neverOver)
	threads := sampler.threads.list
	if sampler.into.Samples != 4 || threads[0].stack == threads[1].stack {
		t.Errorf("%d samples, in the stacks %v and %v", sampler.into.Samples, threads[0].stack, threads[1].stack)
	}
	if want := program.Calls[0].CFA; native.Addr(threads[0].addresses[1]) != want {
		t.Errorf("addresses %v, want %v last", threads[0].addresses, want)
	}
}

func TestNoSampleIsOfTheNextProgram(t *testing.T) {
	program := runningProgram(t, 1)
	sampler := newSampler(t, program, Config{}, profile.Keep{})
	defer sampler.Close()
	if !sampler.Current() {
		t.Fatal("it has ended already")
	}
	program.Script[0].Before = func() { program.Put(program.Random, uint64(1)) } // as exec does
	sampler.Tick(neverOver)
	if sampler.Current() || sampler.into.Tally != (profile.Tally{}) {
		t.Errorf("current: %v, with %+v", sampler.Current(), sampler.into.Tally)
	}
}

func TestProcessBetweenTwoProgramsIsRefused(t *testing.T) {
	program := runningProgram(t, 1)
	program.Random = 0
	_, err := New(program, nil, Config{}, profile.NewRecording(profile.CPU, profile.Keep{}))
	if err == nil || !strings.Contains(err.Error(), "starting or ending") {
		t.Error(err)
	}
}

func TestFlushNamesCallsAndForgetsStacks(t *testing.T) {
	sampler := newSampler(t, runningProgram(t, 1), Config{}, profile.Keep{})
	defer sampler.Close()
	sampler.Tick(neverOver)
	sampler.Flush()
	only := sampler.threads.list[0]
	if namesOf(only.calls) != "first;plain" || only.stack != (profile.Stack{}) {
		t.Errorf("%q in the stack %v", namesOf(only.calls), only.stack)
	}
	if mapping := only.calls[0].Mapping; mapping.Path != "/frames.so" || mapping.Start != fake.CodeAt {
		t.Errorf("%+v", mapping)
	}
}

func TestKernelSampleWithNoStackIsCutShort(t *testing.T) {
	program := runningProgram(t, 1)
	sampler := newSampler(t, program, Config{Perf: true}, profile.Keep{})
	tid := program.TIDs[0]
	sampler.Add(&perf.Sample{TID: tid, Regs: program.Sleeping().Regs}, time.Now())
	sampler.Watch(tid)
	calls := sampler.threads.byID[tid].calls
	sampler.Close()
	if got := namesOf(calls); got != "[stack cut short];plain" || sampler.into.Tally != (profile.Tally{Samples: 1, Cut: 1}) {
		t.Errorf("%q, with %+v", got, sampler.into.Tally)
	}
	if !program.HandsOff || len(program.Efforts) > 0 {
		t.Error("the thread may have been stopped")
	}
}
