package capture

import (
	"slices"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/perf"
)

// FromPerf completes a sample that the kernel took at some time since notBefore. A sample holds no heap, so Python's
// frames are read now, from a thread that has run on. The merged stack keeps only the frames that a [proof] places at the
// moment of the sample. FromPerf returns nil if the [Filter] leaves the thread out. The result is valid until the next call.
func (k *Tracker) FromPerf(t *Sampled, sample *perf.Sample, notBefore time.Time, filter Filter) *Thread {
	got := &Thread{Thread: native.Thread{TID: t.TID, Regs: sample.Regs}, InnerID: t.innerID, RanOn: true}
	k.memory.Reset()
	if filter == HoldingGIL && !k.holdsGIL(k.memory, t) {
		return nil
	}
	// Samples that have queued up share one reading, as another reading would be no nearer to them.
	if k.queue.thread != t || !k.queue.notBefore.Equal(notBefore) {
		k.queue = sampleQueue{t, notBefore, k.readLater(t, notBefore)}
	}
	got.States = k.queue.later.states
	k.unwindSample(sample, got)
	if k.isOutOfDate(got) || k.lacksState(got) && k.mayRefresh() {
		k.Refresh()
		k.queue.later = k.readLater(t, notBefore)
		k.unwindSample(sample, got)
	}
	later := k.queue.later
	got.States = later.states
	got.Chains = []cpython.Chain{chainIn(got.Stack, later.frames)}
	got.Merged = merge.Merge(got.Stack, got.Chains, sample)
	got.Merged.Entries = k.history.proofFor(later, notBefore).apply(got.Merged.Entries, sample)
	got.Merged.Doubt = ""
	return got
}

// Watch adds a reading of a thread's Python frames to the history by which its next samples are judged.
func (k *Tracker) Watch(t *Sampled) { k.readLater(t, time.Time{}) }

// A sampleQueue is the samples of one thread that were waiting together.
type sampleQueue struct {
	thread    *Sampled
	notBefore time.Time
	later     laterReading
}

// A laterReading is a thread's Python frames at a moment that is not a sample's.
type laterReading struct {
	// states is empty if the thread has no frames.
	states []cpython.ThreadState
	// frames is innermost first. whole is false if inner frames were changing, and so are left out.
	frames []cpython.Frame
	whole  bool
	// fleeting has the changing frames too, in no order. They show only that such frames occur.
	fleeting []cpython.Frame
}

func (k *Tracker) readLater(t *Sampled, ranSince time.Time) laterReading {
	states := k.statesOf(t)
	if len(states) == 0 {
		return laterReading{}
	}
	isRead := k.glimpse(states, &t.glimpse)
	later := laterReading{states: states, frames: t.glimpse.Frames, whole: t.glimpse.Whole}
	if !later.whole {
		later.fleeting = k.framesInCopies(states)
	}
	k.scratch.Reset()
	bytecodeOf := func(frame *cpython.Frame) native.Range { return k.chains.Bytecode(k.scratch, frame) }
	k.history.note(later, moment{at: time.Now(), ranSince: ranSince}, bytecodeOf)
	if isRead && len(later.frames) == 0 {
		return laterReading{} // its state may have been replaced
	}
	return later
}

// framesInCopies returns what each copy of the last glimpse has, whether or not the copies agree.
func (k *Tracker) framesInCopies(states []cpython.ThreadState) (frames []cpython.Frame) {
	k.chains.Share = true
	for _, copied := range k.copies {
		for _, state := range states {
			chain, _ := k.chains.Chain(copied, state) // the frames before a tear are of use too
			frames = append(frames, chain.Frames...)
		}
	}
	return frames
}

// unwindSample uses no anchors to get past damage, as the anchors are of a later moment.
func (k *Tracker) unwindSample(sample *perf.Sample, got *Thread) {
	anchors := k.anchors
	anchors.SkipHost = true
	anchors.KeepRegisters = true
	got.Stack = k.unwinder.Unwind(sample.Regs, sample, anchors, k.frames)
	k.frames = got.Stack.Frames
}

// chainIn makes a chain of the frames, leaving out each frame whose anchor is in no eval frame of a stack.
func chainIn(stack native.Stack, frames []cpython.Frame) cpython.Chain {
	if len(frames) == 0 || frames[0].Anchor == 0 {
		return cpython.Chain{Frames: frames}
	}
	chain := cpython.Chain{Anchored: true}
	outer := stack.Frames
	for _, frame := range frames {
		for len(outer) > 0 && outer[0].CFA <= frame.Anchor {
			outer = outer[1:]
		}
		if len(outer) > 0 && outer[0].Anchored && outer[0].SP <= frame.Anchor {
			chain.Frames = append(chain.Frames, frame)
			chain.Anchors = append(chain.Anchors, frame.Anchor)
		}
	}
	chain.Anchors = slices.Compact(chain.Anchors)
	return chain
}

// IsUnknown reports whether an entry from [Tracker.FromPerf] stands for Python frames that could not be proved.
func IsUnknown(entry merge.Entry) bool { return entry.Python != nil && entry.Python.Code == nil }

// SamePlace reports whether two readings show one frame at one instruction.
func SamePlace(a, b cpython.Frame) bool { return idOf(&a) == idOf(&b) && a.Offset() == b.Offset() }
