// Package sample decides which threads of a program to read at each tick, and counts their stacks in a recording.
package sample

import (
	"cmp"

	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/internal/profile"
	"github.com/pystackx/pystackx/internal/symbolize"
	"github.com/pystackx/pystackx/internal/work"
	"github.com/pystackx/pystackx/native/perf"
)

// Config says which threads count, and what tells their stacks apart.
type Config struct {
	// Idle counts sleeping threads too. GIL counts only its holder, running or not.
	Idle, GIL           bool
	ByProcess, ByThread bool
	Detail              symbolize.Detail
	// Memo, if set, is shared by the programs of one recording.
	Memo *work.Memo
}

func (c Config) filter() capture.Filter {
	switch {
	case c.GIL:
		return capture.HoldingGIL
	case c.Idle:
		return capture.AllThreads
	}
	return capture.OnlyRunning
}

// A Sampler adds the stacks of one program to a recording. It is not safe for concurrent use.
type Sampler struct {
	config  Config
	tracker *capture.Tracker
	into    *profile.Recording
	calls   calls
	threads map[int]*thread
}

type thread struct {
	*capture.Sampled
	runs *procfs.RunCounter
	// asleep is set if it was when last read. Its stack then holds until it runs.
	asleep bool
	stack  profile.Stack
	listed bool
	root   threadRoot
}

// New fails for a process that is between two programs.
func New(target capture.Program, config Config, into *profile.Recording) (s *Sampler, err error) {
	s = &Sampler{config: config, into: into, calls: newCalls(), threads: map[int]*thread{}}
	problem := work.Guard(func() { s.tracker, err = capture.Track(target, config.filter(), config.Memo) })
	if err := cmp.Or(problem, err); err != nil {
		return nil, err
	}
	return s, nil
}

// Current is false once the process has exited or called exec. Only Close is then of use.
func (s *Sampler) Current() bool { return s.tracker.StillRuns() }

// Tick samples each thread once.
func (s *Sampler) Tick() {
	s.guarded(func() {
		s.tracker.Update()
		for _, t := range s.listThreads() {
			if t.sleptOn() {
				s.count(t)
				continue
			}
			t.asleep, t.stack = false, profile.Stack{}
			// Asking for the GIL first spares the other threads a stop.
			if !s.config.GIL || s.tracker.HoldsGIL(t.Sampled) {
				s.sample(t)
			}
		}
	})
}

// sleptOn reports whether the last reading still holds. If not, it sets the mark for the next.
func (t *thread) sleptOn() bool {
	switch {
	case t.runs == nil:
		t.runs = new(procfs.Thread(t.TID).WatchRuns())
		t.runs.SpareDescriptors()
	case t.asleep && t.runs.Count() > 0 && !t.runs.Ran():
		return true
	default:
		t.runs.Mark()
	}
	return false
}

func (s *Sampler) sample(t *thread) {
	switch got, outcome := s.tracker.Sample(t.Sampled); outcome {
	case capture.Taken:
		t.asleep, t.stack = !got.Paused, s.stackOf(t, got)
		s.count(t)
	case capture.Filtered:
		t.asleep = !got.Paused
	case capture.Lost:
		s.into.Lost++
	}
}

func (s *Sampler) count(t *thread) {
	if t.stack != (profile.Stack{}) {
		s.into.Count(t.stack)
	}
}

// Add counts a sample that the kernel has taken.
func (s *Sampler) Add(sample *perf.Sample) {
	const maxRemembered = 1 << 12 // nothing says when a thread has exited
	s.guarded(func() {
		s.tracker.Update()
		if s.threads[sample.TID] == nil {
			if len(s.threads) > maxRemembered {
				s.forgetAll()
			}
			s.tracker.Refresh()
		}
		t := s.thread(sample.TID)
		if got := s.tracker.FromPerf(t.Sampled, sample); got != nil {
			s.into.Count(s.stackOf(t, got))
		}
	})
}

func (s *Sampler) guarded(step func()) {
	if err := work.Guard(step); err != nil {
		s.lose(err)
	}
}

func (s *Sampler) lose(cause error) {
	s.into.Lost++
	s.tracker.Warnings.Addf("%v", cause)
}

// listThreads forgets those that have exited.
func (s *Sampler) listThreads() []*thread {
	tids, err := s.tracker.Target.Threads()
	if err != nil && s.Current() {
		s.lose(err)
		return nil
	}
	threads, anyNew := make([]*thread, len(tids)), false
	for i, tid := range tids {
		anyNew = anyNew || s.threads[tid] == nil
		threads[i] = s.thread(tid)
		threads[i].listed = true
	}
	for tid, t := range s.threads {
		if !t.listed {
			s.forget(tid)
		}
		t.listed = false
	}
	if anyNew {
		s.tracker.Refresh()
	}
	return threads
}

func (s *Sampler) thread(tid int) *thread {
	if s.threads[tid] == nil {
		s.threads[tid] = &thread{Sampled: s.tracker.Follow(tid)}
	}
	return s.threads[tid]
}

func (s *Sampler) forget(tid int) {
	if runs := s.threads[tid].runs; runs != nil {
		runs.Close()
	}
	delete(s.threads, tid)
}

func (s *Sampler) forgetAll() {
	for tid := range s.threads {
		s.forget(tid)
	}
}

// Close names the C frames that were seen, and returns any warnings.
func (s *Sampler) Close() []string {
	defer s.tracker.Close()
	s.forgetAll()
	s.nameCalls()
	if cause := s.tracker.Unstoppable; cause != nil {
		s.tracker.Warnings.Addf("running threads could not be stopped, as %v; --perf needs no stop", cause)
	}
	if python := s.tracker.Interpreter; s.config.GIL && python != nil && python.Version.FreeThreaded {
		s.tracker.Warnings.Addf("this interpreter is free-threaded, so it may have no GIL to hold")
	}
	return s.tracker.AllWarnings()
}
