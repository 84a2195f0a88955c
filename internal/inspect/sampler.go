package inspect

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/ipc"
	"github.com/pystackx/pystackx/internal/profile"
	"github.com/pystackx/pystackx/native"
)

const sampleAttempts = 4

// Sampling says which threads count, and what tells their stacks apart.
type Sampling struct {
	// Idle counts sleeping threads too. GIL counts only its holder, running or not.
	Idle, GIL           bool
	ByProcess, ByThread bool
	Detail              Detail
}

// A Sampler adds the stacks of one program to a recording. It is not safe for concurrent use.
type Sampler struct {
	*image
	Sampling
	into    *profile.Recording
	calls   calls
	threads map[int]*sampledThread
	scratch *native.Snapshot
	later   laterStack
	// failure is why a thread could not be stopped.
	failure error
}

type sampledThread struct {
	tid, id  int
	activity *ipc.Activity
	// asleep is set if it was when last read. Its stack then holds until it runs.
	asleep bool
	stack  profile.Stack
	// careful is set once its stack has proved to need more than is copied at first.
	careful bool
	listed  bool
	last    native.Thread
	root    threadRoot
}

// NewSampler fails for a process that is between two programs.
func NewSampler(target Program, sampling Sampling, into *profile.Recording) (s *Sampler, err error) {
	s = &Sampler{Sampling: sampling, into: into, calls: newCalls(), threads: map[int]*sampledThread{}}
	problem := guard(func() { s.image, err = newImage(target, Options{Detail: sampling.Detail}) })
	if err = cmp.Or(problem, err); err != nil {
		return nil, err
	}
	s.scratch = native.NewSnapshot(s.space, threadBlocks)
	s.runningOnly, s.keepCodes = !sampling.Idle && !sampling.GIL, true
	return s, nil
}

// Current is false once the process has exited or called exec. Only Close is then of use.
func (s *Sampler) Current() bool { return s.stillRuns() }

// Tick samples each thread once.
func (s *Sampler) Tick() {
	s.guarded(func() {
		s.searchForPython()
		s.scratch.Reset()
		for _, t := range s.listThreads() {
			switch {
			case t.activity == nil:
				t.activity = ipc.WatchActivity(t.tid)
				t.activity.Ran()
			case !t.activity.Ran() && t.asleep:
				s.countAgain(t)
				continue
			}
			if t.asleep, t.stack = false, (profile.Stack{}); !s.GIL || s.holdsGIL(s.scratch, t) {
				s.sample(t)
			}
		}
	})
}

func (s *Sampler) guarded(work func()) {
	if err := guard(work); err != nil {
		s.into.Lost++
		s.warnf("%v", err)
	}
}

func (s *Sampler) countAgain(t *sampledThread) {
	if t.stack != (profile.Stack{}) {
		s.into.Count(t.stack)
	}
}

// listThreads forgets those that have exited.
func (s *Sampler) listThreads() []*sampledThread {
	tids, err := s.target.Threads()
	if err != nil && s.stillRuns() {
		s.into.Lost++
		s.warnf("%v", err)
		return nil
	}
	threads, anyNew := make([]*sampledThread, len(tids)), false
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
		s.catchUp()
	}
	return threads
}

func (s *Sampler) thread(tid int) *sampledThread {
	if s.threads[tid] == nil {
		s.threads[tid] = &sampledThread{tid: tid, id: s.target.Identify(tid)}
	}
	return s.threads[tid]
}

func (s *Sampler) forget(tid int) {
	if activity := s.threads[tid].activity; activity != nil {
		activity.Close()
	}
	delete(s.threads, tid)
}

func (s *Sampler) statesOf(t *sampledThread) []cpython.ThreadState {
	d := s.python.threads.Load()
	return d.byIdent[d.identByID[t.id]]
}

// holdsGIL spares the other threads a stop. One whose state is not known may have just been given it.
func (s *Sampler) holdsGIL(mem native.Memory, t *sampledThread) bool {
	states := s.statesOf(t)
	if len(states) == 0 && s.python.readable && s.mayCatchUp() {
		s.catchUp()
		states = s.statesOf(t)
	}
	return slices.ContainsFunc(states, func(state cpython.ThreadState) bool { return s.python.runtime.GIL(mem, state).Held })
}

// sample reads a thread again at once if the reading does not hold together, which takes microseconds.
func (s *Sampler) sample(t *sampledThread) {
	careful, caughtUp := false, false
	s.rehearse(t)
	for attempt := 1; attempt <= sampleAttempts; attempt++ {
		got, err := s.readOnce(t.tid, t.id, native.Gently, t.careful || careful)
		switch last := attempt == sampleAttempts; {
		case errors.Is(err, native.ErrGone), got.State == native.Exited:
			return
		case got.Unstoppable != nil:
			s.failure, attempt = got.Unstoppable, sampleAttempts
		case err != nil && !errors.Is(err, native.ErrMoved):
			s.warnf("some samples were lost: %v", err)
			attempt = sampleAttempts
		case err != nil:
		case s.runningOnly && got.State != native.Running, s.GIL && !got.gil.Held:
			t.asleep, t.last = !got.Paused, got.Thread
			return
		case !caughtUp && !last && (s.isOutOfDate(got) || s.memory.Missed() || s.python.readable && got.lacksState()):
			s.catchUp()
			caughtUp = true
		case s.memory.Missed():
			t.careful = true
			if last && s.previous.overran {
				s.warnf("thread %d has lost samples, as its stack could not be copied within a stop of %v", t.tid, stopBudget)
			}
		case !last && got.torn(), !s.codesHold(got):
			careful = true
		case !s.stillRuns():
			return
		default:
			t.last = got.Thread
			t.asleep, t.stack = !got.Paused, s.stackOf(t, got)
			s.into.Count(t.stack)
			return
		}
	}
	if s.stillRuns() {
		s.into.Lost++
	}
}

// rehearse reads a running thread, and throws the result away. That fills the processor's caches and
// ours, and shows which memory to copy in one call, so that the stop which follows is less than half as long.
func (s *Sampler) rehearse(t *sampledThread) {
	if s.rehearsed = t.last.Paused && s.python.readable; s.rehearsed {
		s.memory.Reset()
		s.copyState(&capture{Thread: t.last, id: t.id})
	}
}

// codesHold checks the code objects that were taken from the cache, now that the thread runs again.
func (s *Sampler) codesHold(got *capture) bool {
	if s.reader == nil {
		return true
	}
	s.scratch.Reset()
	return s.reader.Unchanged(s.scratch, got.chains)
}

// Close names the C frames that were seen, and returns any warnings.
func (s *Sampler) Close() []string {
	for tid := range s.threads {
		s.forget(tid)
	}
	s.nameCalls()
	if s.failure != nil {
		s.warnf("running threads could not be stopped, as %v; --perf needs no stop", s.failure)
	}
	if rt := s.python.runtime; s.GIL && rt != nil && rt.Version.FreeThreaded {
		s.warnf("this interpreter is free-threaded, so it may have no GIL to hold")
	}
	defer s.space.Close()
	return s.allWarnings()
}
