package sample

import (
	"slices"

	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// A library's pool of threads runs no Python, and nothing records which call the pool works for. If just one Python
// call is inside that library at the same moment, the work is taken to be for that call.

// findCallers returns the threads whose innermost Python frame has called a library. It reads the sleepers that a
// profile of CPU time has passed over.
func (s *Sampler) findCallers(threads []*thread) (callers []*thread) {
	for _, t := range threads {
		if t.asleep && len(t.calls) == 0 && s.tracker.KnowsPython(t.Sampled) {
			counts := t.counts
			s.read(t, capture.AllThreads)
			t.counts = counts
		}
		if t.python > 0 && len(t.libraries) > 0 {
			callers = append(callers, t)
		}
	}
	return callers
}

// surveyThreads is for the kernel's samples, which say nothing of the threads that sleep.
func (s *Sampler) surveyThreads() (threads []*thread) {
	for _, t := range s.listThreads() {
		if !s.tracker.KnowsPython(t.Sampled) {
			continue
		}
		if !t.sleptOn() {
			t.asleep = !t.state.Running()
			if t.asleep || !s.isInSameCall(t) {
				t.reading = reading{}
			}
		}
		threads = append(threads, t)
	}
	return threads
}

// isInSameCall reports whether a runnable thread is still in the call of a library in which it was last read. The age of
// that reading says nothing, as a thread that waits for a processor gets no samples.
func (s *Sampler) isInSameCall(t *thread) bool {
	if t.python == 0 || len(t.libraries) == 0 {
		return false
	}
	now, outcome := s.tracker.SamplePython(t.Sampled)
	if outcome != capture.Taken || !now.Whole {
		return false
	}
	return slices.EqualFunc(now.Frames, t.pythonFrames, capture.SamePlace)
}

// callerOf returns the thread that a worker works for. It returns nil if no thread has called the worker's library, or
// if several threads have called it from different places.
func callerOf(worker *thread, callers []*thread) (found *thread) {
	for _, t := range callers {
		if !slices.ContainsFunc(t.libraries, func(m *native.Module) bool { return slices.Contains(worker.libraries, m) }) {
			continue
		}
		if found != nil && !slices.Equal(found.calls[:found.python], t.calls[:t.python]) {
			return nil
		}
		found = t
	}
	return found
}

func (s *Sampler) stackUnder(caller, worker *thread) profile.Stack {
	stack := s.into.Extend(s.rootsOf(worker), caller.calls[:caller.python]...)
	stack = s.into.Extend(stack, s.into.Inferred)
	stack = s.into.Extend(stack, worker.calls...)
	if s.into.Examples {
		s.into.NoteAddresses(stack, slices.Concat(caller.addresses[:caller.python], []report.Addr{0}, worker.addresses))
	}
	return stack
}
