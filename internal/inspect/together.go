package inspect

import (
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/ipc"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

const (
	// holdBudget is how long all threads may be kept waiting at a time.
	holdBudget = 400 * time.Millisecond
	// A hold that gave a torn or partial reading is repeated, until all of them have taken half of holdBudget.
	maxHolds = 3
	// heldTaskBlocks is more than a hold has time to copy.
	heldTaskBlocks = 1 << 20
)

// A hold reads all threads, and the tasks, as of one instant. Between HoldAll and its release it only copies.
type hold struct {
	*inspection
	started time.Time
	threads []*heldThread

	greenlets  []native.Addr
	taskMemory *native.Snapshot
	// tasksCopied is set if no thread that could have changed them ran meanwhile.
	tasksCopied bool
}

type heldThread struct {
	tid, id int
	memory  *native.Snapshot
	reading *reading
	err     error
	// runs is how often it had run, for one that was watched asleep and not stopped.
	runs int
	// replaced are the shared code objects that a thread which was only watched has freed meanwhile.
	replaced map[*cpython.Code]bool
	// careful is set once a reading has not been enough.
	careful bool
}

// usable reports whether the thread was read whole, and as of the hold.
func (t *heldThread) usable() bool {
	return t.err == nil && t.reading.copied && !t.reading.partial()
}

// captureTogether gives nil for a thread that has exited.
func (in *inspection) captureTogether(tids []int, process *report.Process) []*capture {
	h := &hold{inspection: in, greenlets: in.findGreenlets()}
	h.prefetchTasks()
	h.setThreads(tids)
	var spent time.Duration
	for round := 1; ; round++ {
		h.prepare()
		h.copyAll(process)
		spent += time.Since(h.started)
		settled := h.decodeAll()
		if settled || round == maxHolds || spent > holdBudget/2 {
			break
		}
	}
	captures := h.settleAll()
	h.settleTasks()
	return captures
}

// prefetchTasks reads them as the process runs, which opens any file that is needed and shows what to copy.
func (h *hold) prefetchTasks() {
	h.taskMemory = native.NewSnapshot(h.space, heldTaskBlocks)
	h.taskMemory.Seal()
	h.guardTasks(func() error {
		h.python.runtime.CopyTasks(h.taskMemory, h.greenlets, h.Locals)
		return nil
	})
}

// setThreads reports whether any is new.
func (h *hold) setThreads(tids []int) (anyNew bool) {
	known := map[int]*heldThread{}
	for _, t := range h.threads {
		known[t.tid] = t
	}
	h.threads = make([]*heldThread, len(tids))
	for i, tid := range tids {
		h.threads[i] = known[tid]
		if known[tid] == nil {
			h.threads[i], anyNew = &heldThread{tid: tid, id: h.target.Identify(tid), memory: native.NewSnapshot(h.space, threadBlocks)}, true
		}
	}
	return anyNew
}

func (h *hold) prepare() {
	_ = h.space.Reload() // if the process is gone, the reading finds that out
	h.taskMemory.Again()
	for _, t := range h.threads {
		t.memory.Again()
	}
}

func (h *hold) timeLeft() time.Duration { return holdBudget - time.Since(h.started) }

func (h *hold) copyAll(process *report.Process) {
	h.started = time.Now()
	defer h.HoldAll()()
	if now, err := h.target.Threads(); err == nil && h.Thread == "" && h.setThreads(now) {
		_ = h.space.Reload() // for their stacks
	}
	if h.python.readable {
		h.listThreadStates(h.python)
	}
	process.Collecting = h.collecting()
	h.eachThread(len(h.threads) > 1, h.copyThread)
	h.tasksCopied = false
	if h.timeLeft() <= 0 {
		return
	}
	h.guardTasks(func() error {
		h.taskMemory.Limit(h.timeLeft(), time.Now)
		h.taskMemory.CopyStack(native.Range{})
		h.python.runtime.CopyTasks(h.taskMemory, h.greenlets, h.Locals)
		h.tasksCopied = !slices.ContainsFunc(h.threads, (*heldThread).mayHaveRunPython)
		return nil
	})
}

func (t *heldThread) mayHaveRunPython() bool {
	if t.err != nil || !t.reading.copied {
		return !errors.Is(t.err, native.ErrGone)
	}
	return !t.reading.Paused && len(t.reading.states) > 0 && (t.runs < 0 || ipc.Runs(t.tid) != t.runs)
}

// eachThread lends each thread's memory to a capturer in turn.
func (h *hold) eachThread(share bool, work func(*capturer, *heldThread)) {
	inParallel(len(h.threads), h.workersFor(len(h.threads)), func(indexes iter.Seq[int]) {
		c := h.newCapturer(share)
		ownMemory := c.memory
		var own []*heldThread
		for i := range indexes {
			t := h.threads[i]
			c.memory, own = t.memory, append(own, t)
			if err := guard(func() { work(c, t) }); err != nil {
				t.err = err
			}
		}
		c.memory = ownMemory
		if share {
			replaced := c.endSharing()
			for _, t := range own {
				t.replaced = replaced
			}
		}
	})
}

// copyThread takes at most half of the time that is left, so that one huge stack does not cost the others theirs.
func (h *hold) copyThread(c *capturer, t *heldThread) {
	for attempt := range gentleAttempts {
		r := &reading{capture: &capture{id: t.id, careful: t.careful}}
		t.reading, t.err = r, nil
		if h.timeLeft() <= 0 {
			return
		}
		if attempt > 0 {
			t.memory.Again()
		}
		t.err = h.target.Observe(t.tid, native.Gently, func(thread native.Thread) {
			r.Thread, r.order = thread, h.captured.Add(1)
			if !thread.Paused && h.wantsTasks() {
				t.runs = ipc.Runs(t.tid)
			}
			c.copyInStop(r, h.timeLeft()/2)
		})
		if !errors.Is(t.err, native.ErrMoved) {
			return
		}
	}
}

// decodeAll reports whether another hold would be of no use.
func (h *hold) decodeAll() (settled bool) {
	var unsettled atomic.Bool
	h.eachThread(false, func(c *capturer, t *heldThread) {
		if t.err != nil || !t.reading.copied {
			return
		}
		r := t.reading
		c.decode(r)
		r.late = r.late || !r.careful && r.uses(t.replaced)
		if !t.usable() || r.torn() && (!r.careful || r.State == native.Running) || !r.careful && c.mayHaveBorrowed(r.capture) {
			t.careful = true
			unsettled.Store(true)
		}
	})
	return !unsettled.Load()
}

// settleAll reads by itself each thread that the hold did not give.
func (h *hold) settleAll() []*capture {
	c, captures := h.newCapturer(false), make([]*capture, len(h.threads))
	var places, tids, later []int
	for i, t := range h.threads {
		switch {
		case errors.Is(t.err, native.ErrGone):
		case t.usable():
			captures[i] = c.settle(t.reading.capture)
		default:
			places, tids = append(places, i), append(tids, t.tid)
		}
	}
	for n, got := range h.captureSingly(tids) {
		captures[places[n]] = got
		if got != nil {
			later = append(later, got.TID)
		}
	}
	const maxNamed = 8
	for _, tid := range later[:min(len(later), maxNamed)] {
		h.warnf("thread %d could not be copied while all were stopped, so it is shown as it was a little later", tid)
	}
	if len(later) > maxNamed {
		h.warnf("%d more threads are shown as they were a little later", len(later)-maxNamed)
	}
	return captures
}

func (h *hold) settleTasks() {
	h.taskMemory.Seal()
	h.guardTasks(func() (err error) {
		if h.tasksCopied {
			h.taskMemory.Confine(func() { h.tasks, err = h.python.runtime.CopiedTasks(h.taskMemory, h.greenlets, h.Locals) })
		}
		if h.tasksCopied && h.taskMemory.Refusals() == 0 {
			return err
		}
		h.warnf("the tasks could not be copied while all stood still, so they were read one by one afterwards")
		h.tasks = h.readTasks(h.greenlets)
		return nil
	})
}
