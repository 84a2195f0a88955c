package inspect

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

// maxRemembered is how many threads are kept in mind before those that have exited are looked for.
const maxRemembered = 1 << 12

// Add counts a sample that the kernel has taken. That holds no heap, so Python's
// frames are read now, from a thread that has run on, and kept only where the two agree.
func (s *Sampler) Add(sample *perf.Sample) {
	s.guarded(func() {
		if s.searchForPython(); len(s.threads) > maxRemembered && s.threads[sample.TID] == nil {
			for tid := range s.threads {
				s.forget(tid)
			}
		}
		isNew, t := s.threads[sample.TID] == nil, s.thread(sample.TID)
		if isNew {
			s.catchUp()
		}
		got := &capture{Thread: native.Thread{TID: t.tid, Regs: sample.Regs}, id: t.id, outrun: true}
		s.later.around(s.space, sample, func() { s.readRunningChains(t, got) })
		if s.GIL && !s.holdsGIL(s.memory, t) {
			return
		}
		if s.unwindSample(sample, got); (s.isOutOfDate(got) || s.python.readable && got.lacksState()) && s.mayCatchUp() {
			s.catchUp()
			s.later.around(s.space, sample, func() { s.readRunningChains(t, got) })
			s.unwindSample(sample, got)
		}
		if !s.codesHold(got) {
			got.chains = nil
		}
		got.merged = merge.Merge(got.stack, anchoredIn(got.stack, got.chains), sample)
		got.merged.Entries, got.merged.Doubt = s.agreed(got.merged.Entries, sample), ""
		s.into.Count(s.stackOf(t, got))
	})
}

func (s *Sampler) readRunningChains(t *sampledThread, got *capture) {
	got.states, got.chains = s.statesOf(t), nil
	s.memory.Reset()
	for _, state := range got.states {
		got.ident, s.reader.Share = state.Ident, true
		for range sampleAttempts {
			if chain, err := s.reader.Chain(s.memory, state); err == nil {
				got.chains = append(got.chains, chain)
				break
			}
			s.memory.Reset()
			s.reader.Share = false
		}
	}
	if len(got.chains) == 0 {
		got.states = nil
	}
}

// unwindSample uses no anchors to get past damage, as they are of a later moment.
func (s *Sampler) unwindSample(sample *perf.Sample, got *capture) {
	anchors := native.Anchors{Function: s.python.eval, KeepRegisters: s.python.readable && !s.python.runtime.Version.AtLeast(3, 11)}
	anchors.SkipHost = true
	got.stack = s.unwinder.Unwind(sample.Regs, sample, anchors, s.frames)
	s.frames = got.stack.Frames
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
func (s *Sampler) agreed(entries []merge.Entry, sample *perf.Sample) []merge.Entry {
	entries = slices.DeleteFunc(entries, func(e merge.Entry) bool {
		return e.Python != nil && (e.Evidence == merge.Unpaired || e.Evidence == merge.ByOrder)
	})
	for i, entry := range entries {
		if entry.Python != nil || !entry.Eval {
			continue
		}
		if i+1 == len(entries) || entries[i+1].Python == nil || !s.isInSameCall(entry.Native, entries[i+1:], sample) {
			return append(entries[:i], slices.DeleteFunc(entries[i:], func(e merge.Entry) bool { return e.Python != nil })...)
		}
	}
	return entries
}

// isInSameCall looks at the stack between an eval frame and the code that it called, which holds
// the call's arguments, and at the return address that says which code that was.
func (s *Sampler) isInSameCall(eval *native.Frame, inner []merge.Entry, sample *perf.Sample) bool {
	for i, entry := range inner {
		switch frame := entry.Native; {
		case entry.Eval:
			return true
		case entry.Python != nil || frame.Module == nil || s.cachedRole(frame.Module) != "":
		default:
			between := native.Range{Start: frame.CFA, End: min(eval.CFA, sample.Copied.End)}
			return s.later.stayed(sample, between) && (i+1 == len(inner) || s.stillCalls(frame, inner[i+1].Native, sample))
		}
	}
	return true
}

// stillCalls finds a frame's return address in its callee's, and checks that one into the same function is there now.
func (s *Sampler) stillCalls(caller, callee *native.Frame, sample *perf.Sample) bool {
	const addressBits = 1<<48 - 1 // the others may hold an authentication code
	for slot := min(callee.CFA, sample.Copied.End) - 8; slot >= callee.SP && sample.Copied.Contains(slot); slot -= 8 {
		if then, _ := native.ReadPointer(sample, slot); then&addressBits != caller.PC {
			continue
		}
		return !slices.ContainsFunc(s.later.copies[:], func(copied []byte) bool {
			now := native.Addr(binary.LittleEndian.Uint64(copied[slot-sample.Copied.Start:])) & addressBits
			return now != caller.PC && !s.space.FunctionAt(caller.Site()).Contains(now-1)
		})
	}
	return true // it was in a register
}

// A laterStack is a sample's part of the stack, as it was just before the Python frames were read, and just after.
type laterStack struct {
	copies [2][]byte
	// sound is false if a copy failed, or if we were kept from running for so long between them that anything may have come and gone.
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
	l.sound = mem.Read(sample.Copied.Start, l.copies[1]) == nil && before == nil && time.Since(start)-(processorTime()-used) < longest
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
	return sample.Read(part.Start, then) == nil && bytes.HasPrefix(l.copies[0][from:], then) && bytes.HasPrefix(l.copies[1][from:], then)
}
