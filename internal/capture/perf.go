package capture

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/perf"
)

// FromPerf completes a sample that the kernel has taken. That holds no heap, so Python's frames are read now, from
// a thread that has run on, and kept only where the two agree. It returns nil if the [Filter] leaves the thread out.
// The result is valid until the next call.
func (k *Tracker) FromPerf(t *Sampled, sample *perf.Sample, filter Filter) *Thread {
	got := &Thread{Thread: native.Thread{TID: t.TID, Regs: sample.Regs}, InnerID: t.innerID, RanOn: true}
	readChains := func() { k.later.around(k.Space, sample, func() { k.readRunningChains(t, got) }) }
	readChains()
	if filter == HoldingGIL && !k.holdsGIL(k.memory, t) {
		return nil
	}
	k.unwindSample(sample, got)
	if (k.isOutOfDate(got) || k.lacksState(got)) && k.mayRefresh() {
		k.Refresh()
		readChains()
		k.unwindSample(sample, got)
	}
	if !k.codesUnchanged(got) {
		got.Chains = nil
	}
	got.Merged = merge.Merge(got.Stack, anchoredIn(got.Stack, got.Chains), sample)
	got.Merged.Entries, got.Merged.Doubt = k.agreed(got.Merged.Entries, sample), ""
	return got
}

func (k *Tracker) readRunningChains(t *Sampled, got *Thread) {
	got.States, got.Chains = k.statesOf(t), nil
	k.memory.Reset()
	for _, state := range got.States {
		got.Ident, k.chains.Share = state.Ident, true
		for range sampleAttempts {
			if chain, err := k.chains.Chain(k.memory, state); err == nil {
				got.Chains = append(got.Chains, chain)
				break
			}
			k.memory.Reset()
			k.chains.Share = false
		}
	}
	if len(got.Chains) == 0 {
		got.States = nil
	}
}

// unwindSample uses no anchors to get past damage, as they are of a later moment.
func (k *Tracker) unwindSample(sample *perf.Sample, got *Thread) {
	anchors := k.anchors
	anchors.SkipHost = true
	got.Stack = k.unwinder.Unwind(sample.Regs, sample, anchors, k.frames)
	k.frames = got.Stack.Frames
}

// anchoredIn leaves out the parts of chains whose anchors are in no eval frame of a stack.
func anchoredIn(stack native.Stack, chains []cpython.Chain) []cpython.Chain {
	inEval := map[native.Addr]bool{}
	for i := range chains {
		chain := &chains[i]
		if !chain.Anchored {
			chain.Anchors = nil
			continue
		}
		frames := stack.Frames
		for _, anchor := range chain.Anchors {
			for len(frames) > 0 && frames[0].CFA <= anchor {
				frames = frames[1:]
			}
			inEval[anchor] = len(frames) > 0 && frames[0].Anchored && frames[0].SP <= anchor
		}
		chain.Anchors = slices.DeleteFunc(chain.Anchors, func(anchor native.Addr) bool { return !inEval[anchor] })
		chain.Frames = slices.DeleteFunc(chain.Frames, func(f cpython.Frame) bool { return !inEval[f.Anchor] })
	}
	return chains
}

// agreed keeps Python frames from the outermost inwards, up to the first eval frame that has none by
// direct evidence, or that has since left the call by which it ran the program's own C code.
func (k *Tracker) agreed(entries []merge.Entry, sample *perf.Sample) []merge.Entry {
	entries = slices.DeleteFunc(entries, func(e merge.Entry) bool {
		return e.Python != nil && (e.Evidence == merge.Unpaired || e.Evidence == merge.ByOrder)
	})
	for i, entry := range entries {
		if entry.Python != nil || !entry.Eval {
			continue
		}
		if i+1 == len(entries) || entries[i+1].Python == nil || !k.isInSameCall(entry.Native, entries[i+1:], sample) {
			return append(entries[:i], slices.DeleteFunc(entries[i:], func(e merge.Entry) bool { return e.Python != nil })...)
		}
	}
	return entries
}

// isInSameCall looks at the stack between an eval frame and the code that it called, which holds
// the call's arguments, and at the return address that says which code that was.
func (k *Tracker) isInSameCall(eval *native.Frame, inner []merge.Entry, sample *perf.Sample) bool {
	for i, entry := range inner {
		switch frame := entry.Native; {
		case entry.Eval:
			return true
		case entry.Python != nil || frame.Module == nil || k.Role(frame.Module) != "":
		default:
			between := native.Range{Start: frame.CFA, End: min(eval.CFA, sample.Copied.End)}
			return k.later.stayed(sample, between) && (i+1 == len(inner) || k.stillCalls(frame, inner[i+1].Native, sample))
		}
	}
	return true
}

// stillCalls finds a frame's return address in its callee's, and checks that one into the same function is there now.
func (k *Tracker) stillCalls(caller, callee *native.Frame, sample *perf.Sample) bool {
	const addressBits = 1<<48 - 1 // the others may hold an authentication code
	for slot := min(callee.CFA, sample.Copied.End) - 8; slot >= callee.SP && sample.Copied.Contains(slot); slot -= 8 {
		if then, _ := native.ReadPointer(sample, slot); then&addressBits != caller.PC {
			continue
		}
		return !slices.ContainsFunc(k.later.copies[:], func(copied []byte) bool {
			now := native.Addr(binary.LittleEndian.Uint64(copied[slot-sample.Copied.Start:])) & addressBits
			return now != caller.PC && !k.Space.FunctionAt(caller.Site()).Contains(now-1)
		})
	}
	return true // it was in a register
}

// A laterStack is a sample's part of the stack, as it was just before the Python frames were read, and just after.
type laterStack struct {
	copies [2][]byte
	// sound is false if a copy failed, or if we were kept from running for so long between them that anything may have
	// come and gone.
	sound bool
}

func (l *laterStack) around(mem native.Memory, sample *perf.Sample, read func()) {
	const longest = 2 * time.Millisecond
	for i := range l.copies {
		l.copies[i] = slices.Grow(l.copies[i][:0], int(sample.Copied.Size()))[:sample.Copied.Size()]
	}
	start, used := time.Now(), processorTime()
	before := mem.Read(sample.Copied.Start, l.copies[0])
	read()
	l.sound = mem.Read(sample.Copied.Start, l.copies[1]) == nil && before == nil &&
		time.Since(start)-(processorTime()-used) < longest
}

func processorTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}

func (l *laterStack) stayed(sample *perf.Sample, part native.Range) bool {
	if !l.sound || !sample.Copied.Contains(part.Start) || part.End < part.Start {
		return false
	}
	then, from := make([]byte, part.Size()), part.Start-sample.Copied.Start
	return sample.Read(part.Start, then) == nil && bytes.HasPrefix(l.copies[0][from:], then) &&
		bytes.HasPrefix(l.copies[1][from:], then)
}
