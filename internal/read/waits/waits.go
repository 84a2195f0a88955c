// Package waits finds what each thread waits for, and who holds that.
//
// It runs once all threads run again, so that it adds nothing to a stop. An owner may so be of a later moment than
// its waiter, which is why findings are confirmed by a second reading.
package waits

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// Config says what is known beyond the process's memory.
type Config struct {
	// Descriptors is nil for a core, which has no record of them.
	Descriptors Descriptors
	// AmongOthers says that the report has other processes, which may wait for this one.
	AmongOthers bool
	// SomeThreads says that the user chose threads by name, so that an owner may merely not have been read.
	SomeThreads bool
	// IsOwn is [known.IsOwn] under the project's rules, for a site to which they have not been applied yet.
	// It may be nil if there are no rules.
	IsOwn func(*report.Site) bool
}

// An interpreter knows Python's locks. It is a [cpython.Runtime], but for tests.
type interpreter interface {
	WaitInLibrary(native.Memory, cpython.Chain) (cpython.Wait, bool)
	WaitOnObject(mem native.Memory, chain cpython.Chain, stack native.Range, lock native.Addr) (cpython.Wait, bool)
	ParksOnStack() bool
}

type reader struct {
	Config
	process *capture.Process
	// python and objects are nil if there is no interpreter that can be read.
	python  interpreter
	objects *cpython.Objects
	mem     *native.Snapshot
	// captured and threads are the same threads, in the same order.
	captured []*capture.Thread
	threads  []*report.Thread
	// waiters has those threads, and then the tasks.
	waiters []*waiter
	codes   map[*cpython.Code]*codeFacts
	// locks is by the address of the lock, which many threads may share.
	locks map[native.Addr]cpython.Wait
	// pipeReaders has the threads whose call reads.
	pipeReaders map[int]bool
	// initialisers has the threads that are inside the function of a site.
	initialisers map[*report.Site][]int
	// loops has the thread that runs each event loop.
	loops map[native.Addr]*waiter
	// These are filled when first wanted.
	tidByID    map[int]int
	tidByIdent map[native.Addr]int
}

// A waiter is a thread or a task, as it was read and as it is reported.
type waiter struct {
	// frames is innermost first.
	frames []cpython.Frame
	wait   *report.Wait
	// One of thread and task is set.
	thread *report.Thread
	task   *report.Task
	// futures are those that it waits for: all of them or, if anyFuture is set, one.
	futures   []native.Addr
	anyFuture bool
}

// Read fills in what a process's threads and tasks wait for and hold. Its Threads and Tasks are those of the reading,
// in the same order. [MarkGIL] must come first.
func Read(p *capture.Process, reading *capture.Result, process *report.Process, config Config) {
	w := newReader(p, reading.Threads, process.Threads, config)
	if p.Python != nil {
		w.python, w.objects = p.Python, p.Python.Objects(w.mem)
	}
	w.readAll()
	if w.objects != nil {
		w.readTasks(reading.Tasks, process.Tasks)
		if reading.MayRunLoop {
			w.readLoops(reading.Tasks)
		}
		w.readCompleters()
		w.readHolds(process)
		w.readWorld()
		w.readMainThread(process)
	}
	w.readOtherEnds()
}

func newReader(p *capture.Process, captured []*capture.Thread, threads []*report.Thread, config Config) *reader {
	const blocks = 96
	if config.IsOwn == nil {
		config.IsOwn = known.IsOwn
	}
	return &reader{
		Config: config, process: p, mem: native.NewSnapshot(p.Space, blocks), captured: captured, threads: threads,
		locks: map[native.Addr]cpython.Wait{}, codes: map[*cpython.Code]*codeFacts{}, loops: map[native.Addr]*waiter{},
		pipeReaders: map[int]bool{}, initialisers: map[*report.Site][]int{},
	}
}

func (w *reader) readAll() {
	holders := map[native.Range]int{}
	for i, t := range w.threads {
		if t.GIL == report.Holding {
			holders[w.captured[i].GIL.Lock] = t.TID
		}
	}
	for i, t := range w.threads {
		c := w.captured[i]
		each := &waiter{thread: t}
		if len(c.Chains) > 0 {
			each.frames = c.Chains[0].Frames
		}
		switch {
		case t.GIL == report.Waiting:
			each.wait = &report.Wait{Kind: report.OnGIL, OwnerTID: holders[c.GIL.Lock], LongestSeconds: w.sinceLastTimestamp(c)}
		case c.Syscall != nil:
			// These are known by their own memory, whatever library has asked for them.
			each.wait = w.waitIn(c, t)
			if each.wait == nil || !known.IsLock(each.wait) && each.wait.Kind != report.OnJoin {
				w.refine(each, t.TID)
			}
		}
		t.Wait = each.wait
		w.waiters = append(w.waiters, each)
	}
	w.readInitialisers()
}

// readMainThread says what its frames show of the whole process.
func (w *reader) readMainThread(process *report.Process) {
	for _, each := range w.waiters[:len(w.threads)] {
		if each.thread.TID != process.PID {
			continue
		}
		process.Exiting = slices.ContainsFunc(each.thread.Frames, func(f report.Frame) bool { return known.ShutsDown(f.Site) })
		process.ExpectsSignal = each.wait != nil && w.expectsSignal(each.frames)
	}
}

// expectsSignal passes over "import signal", and over the handler of KeyboardInterrupt that many programs have around all else.
func (w *reader) expectsSignal(frames []cpython.Frame) bool {
	const deepest = 64
	innermost := true
	for i := range frames[:min(len(frames), deepest)] {
		f := &frames[i]
		if !w.factsOf(f.Code).own {
			continue
		}
		if w.objects.Mentions(f, "SIGINT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGHUP") ||
			innermost && w.objects.Mentions(f, "KeyboardInterrupt") ||
			f.Code.Name != "<module>" && w.objects.Mentions(f, "signal") {
			return true
		}
		innermost = false
	}
	return false
}
