package capture

import (
	"errors"
	"slices"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/perf"
)

// A cautiousTarget stops a running thread only on evidence that it is in no system call.
type cautiousTarget interface {
	KnowInterpreter(test func(tid int) (needsStop, runsPython bool))
	PrepareToHold()
	// Sample returns nil if the kernel gives none.
	Sample(tid int) *perf.Sample
}

// offerEvidence lets the target ask the interpreter, which has the quickest evidence.
func (p *Process) offerEvidence() {
	if target, asks := p.Target.(cautiousTarget); asks {
		target.KnowInterpreter(p.askInterpreter)
	}
}

// askInterpreter counts a thread as running Python if it holds the GIL at this instant, or in a free-threaded build is attached.
func (p *Process) askInterpreter(tid int) (needsStop, runsPython bool) {
	if p.Python == nil {
		return false, false
	}
	index := p.states.Load()
	states := index.byIdent[index.identByID[p.Target.Identify(tid)]]
	// A hold is of one instant, and cannot wait to learn that a new thread has been given a state.
	needsStop = len(states) > 0 || p.config.HoldAll != nil
	return needsStop, slices.ContainsFunc(states, func(state cpython.ThreadState) bool {
		return p.Python.GIL(p.Space, state).Held || p.Python.Objects(p.Space).IsAttached(state)
	})
}

// isUnsafeToStop is true of a running thread that the target has chosen not to stop.
func (t *Thread) isUnsafeToStop() bool {
	return t.State == native.Running && errors.Is(t.Unstoppable, native.ErrUnsafe)
}

// SampleUnstopped reads a running thread that must not be stopped from one kernel sample. It returns nil unless the
// sample proves all the thread's Python frames. sampled is false if the kernel gave no sample.
func (k *Tracker) SampleUnstopped(t *Sampled) (proved *Thread, sampled bool) {
	target, samples := k.Target.(cautiousTarget)
	if !samples {
		return nil, false
	}
	k.Watch(t)
	notBefore := time.Now()
	sample := target.Sample(t.TID)
	if sample == nil {
		return nil, false
	}
	got := k.FromPerf(t, sample, notBefore, AllThreads)
	mayLackOuterFrames := len(got.States) > 0 && !got.Stack.Complete
	if mayLackOuterFrames || slices.ContainsFunc(got.Merged.Entries, IsUnknown) {
		return nil, true
	}
	got.State = native.Running
	got.Chains = got.Chains[:min(len(got.Chains), len(got.States))] // a thread with no state has no chain
	got.GIL = k.gilOf(k.Space, got.States)
	return got, true
}

// readUnsafe gives a dump the Python frames of a running thread that must not be stopped.
func (c *reader) readUnsafe(refused *Thread) *Thread {
	got := c.readMoving(refused.TID, refused.InnerID)
	if got.Unsure == "" {
		got.Unsure = "it could not be stopped safely, so its C frames are missing"
	}
	if got.TID == c.Info.PID {
		got.Top, _ = c.Space.StackTop(c.memory, c.Info.StackStart, 0)
	}
	c.Warnings.Addf("thread %d has no C frames, since %v", got.TID, refused.Unstoppable)
	return got
}

func (c *reader) readFromKernel(tid int) *Thread {
	tracker := c.newTracker()
	followed := tracker.Follow(tid)
	lacksLine := func(e merge.Entry) bool { return e.Python != nil && e.Python.Line() <= 0 }
	// A proof may rest on the readings that came before.
	for range 2 * fewestReadings {
		got, sampled := tracker.SampleUnstopped(followed)
		if !sampled {
			break
		}
		if got == nil || len(got.Stack.Frames) == 0 || slices.ContainsFunc(got.Merged.Entries, lacksLine) {
			continue
		}
		got.Ident = c.identOf(c.memory, &got.Thread, got.InnerID)
		got.Order = c.readings.Add(1)
		c.findTop(got)
		if c.config.Locals != nil {
			c.Warnings.Addf("thread %d was not stopped, so its variables cannot be read", tid)
		}
		return got
	}
	return nil
}
