package capture

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
)

const (
	// holdBudget is how long all threads may be kept waiting at a time.
	holdBudget = 400 * time.Millisecond
	// A hold that gave a torn or partial reading is repeated, until all the holds have taken half of holdBudget.
	maxHolds = 3
	// heldTaskBlocks is more than a hold has time to copy.
	heldTaskBlocks = 1 << 20
)

// A hold reads all threads, and the tasks, as of one instant. Between HoldAll and its release it only copies.
type hold struct {
	*Process
	started time.Time
	result  Result
	threads []*heldThread

	greenlets  []native.Addr
	taskMemory *native.Snapshot
	// tasksCopied is set if the tasks were copied, and no thread that could have changed them ran meanwhile.
	tasksCopied bool
}

type heldThread struct {
	tid, id int
	memory  *native.Snapshot
	reading *reading
	err     error
	// sleep shows whether a thread that was read asleep, and not stopped, has run since.
	sleep procfs.RunCounter
	// replaced are the shared code objects that a thread which was only watched has freed meanwhile.
	replaced map[*cpython.Code]bool
	// careful is set once a reading has not been enough.
	careful bool
}

// usable reports whether the thread was read whole, and as of the hold.
func (t *heldThread) usable() bool {
	return t.err == nil && t.reading.copied && !t.reading.partial()
}

// readTogether gives nil for a thread that has exited.
func (p *Process) readTogether(ctx context.Context, tids []int) *Result {
	h := &hold{Process: p, greenlets: p.findGreenlets()}
	h.prefetchTasks()
	h.setThreads(tids)
	if target, cautious := p.Target.(cautiousTarget); cautious {
		target.PrepareToHold()
	}
	var spent time.Duration
	for round := 1; round <= maxHolds; round++ {
		if ctx.Err() != nil {
			return nil
		}
		h.prepare()
		h.copyAll()
		spent += time.Since(h.started)
		if h.decodeAll() || spent > holdBudget/2 {
			break
		}
	}
	h.result.Threads = h.settleAll(ctx)
	h.settleTasks()
	return &h.result
}

// prefetchTasks reads the tasks as the process runs, which opens any file that is needed and shows what to copy.
func (h *hold) prefetchTasks() {
	h.taskMemory = native.NewSnapshot(h.Space, heldTaskBlocks)
	h.taskMemory.Seal()
	h.ifTasksWanted(func() error {
		h.Python.CopyTasks(h.taskMemory, h.greenlets, h.config.Locals)
		return nil
	})
}

// setThreads replaces the list of threads, and reports whether any thread is new.
func (h *hold) setThreads(tids []int) (anyNew bool) {
	known := map[int]*heldThread{}
	for _, t := range h.threads {
		known[t.tid] = t
	}
	h.threads = make([]*heldThread, len(tids))
	for i, tid := range tids {
		h.threads[i] = known[tid]
		if known[tid] == nil {
			memory := native.NewSnapshot(h.Space, threadBlocks)
			h.threads[i] = &heldThread{tid: tid, id: h.Target.Identify(tid), memory: memory}
			anyNew = true
		}
	}
	return anyNew
}

func (h *hold) prepare() {
	_ = h.Space.Reload() // if the process is gone, the reading finds that out
	h.taskMemory.Again()
	for _, t := range h.threads {
		t.memory.Again()
	}
}

func (h *hold) timeLeft() time.Duration { return holdBudget - time.Since(h.started) }

func (h *hold) copyAll() {
	h.started = time.Now()
	defer h.config.HoldAll()()
	if now, err := h.Target.Threads(); err == nil && h.config.Threads.All() && h.setThreads(now) {
		_ = h.Space.Reload() // for their stacks
	}
	h.indexStates()
	h.result.Collecting = h.isCollecting()
	h.eachThread(len(h.threads) > 1, h.copyThread)
	h.tasksCopied = false
	if h.timeLeft() <= 0 {
		return
	}
	h.ifTasksWanted(func() error {
		h.taskMemory.Limit(h.timeLeft(), time.Now)
		h.taskMemory.CopyStack(native.Range{})
		h.Python.CopyTasks(h.taskMemory, h.greenlets, h.config.Locals)
		h.tasksCopied = !slices.ContainsFunc(h.threads, (*heldThread).mayHaveRunPython)
		return nil
	})
}

func (t *heldThread) mayHaveRunPython() bool {
	if t.err != nil || !t.reading.copied {
		return !errors.Is(t.err, native.ErrGone)
	}
	return !t.reading.Paused && len(t.reading.States) > 0 && t.sleep.Ran()
}

// eachThread lends each thread's memory to a reader in turn.
func (h *hold) eachThread(share bool, step func(*reader, *heldThread)) {
	work.InParallel(len(h.threads), h.WorkersFor(len(h.threads)), func(indexes iter.Seq[int]) {
		c := h.newReader(share)
		ownMemory := c.memory
		var own []*heldThread
		for i := range indexes {
			t := h.threads[i]
			c.memory = t.memory
			own = append(own, t)
			if err := work.Guard(func() { step(c, t) }); err != nil {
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

// copyThread takes at most half of the time that is left, so that one huge stack leaves time for the other threads.
func (h *hold) copyThread(c *reader, t *heldThread) {
	for attempt := range gentleAttempts {
		r := &reading{thread: &Thread{InnerID: t.id, careful: t.careful}}
		t.reading = r
		t.err = nil
		if h.timeLeft() <= 0 {
			return
		}
		if attempt > 0 {
			t.memory.Again()
		}
		t.err = h.Target.Observe(t.tid, native.Gently, func(thread native.Thread) {
			r.Thread = thread
			r.Order = h.readings.Add(1)
			if !thread.Paused && h.wantsTasks() {
				t.sleep = procfs.Thread(t.tid).WatchSleep()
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
	h.eachThread(false, func(c *reader, t *heldThread) {
		if t.err != nil || !t.reading.copied {
			return
		}
		r := t.reading
		c.decode(r)
		if !r.careful && r.uses(t.replaced) {
			r.late = true
		}
		tearMayHeal := r.Torn() && (!r.careful || r.State == native.Running)
		needsCare := !r.careful && c.mayHaveBorrowed(r.thread)
		if !t.usable() || tearMayHeal || needsCare {
			t.careful = true
			unsettled.Store(true)
		}
	})
	return !unsettled.Load()
}

// settleAll reads by itself each thread that the hold did not give.
func (h *hold) settleAll(ctx context.Context) []*Thread {
	c := h.newReader(false)
	threads := make([]*Thread, len(h.threads))
	var places, tids, later []int
	for i, t := range h.threads {
		switch {
		case errors.Is(t.err, native.ErrGone):
		case t.usable():
			threads[i] = c.settle(t.reading.thread)
		default:
			places = append(places, i)
			tids = append(tids, t.tid)
		}
	}
	for n, got := range h.readSingly(ctx, tids) {
		threads[places[n]] = got
		if got != nil {
			later = append(later, got.TID)
		}
	}
	const maxNamed = 8
	for _, tid := range later[:min(len(later), maxNamed)] {
		h.Warnings.Addf("thread %d could not be copied while all were stopped, so it is shown as it was a little later", tid)
	}
	if len(later) > maxNamed {
		h.Warnings.Addf("%d more threads are shown as they were a little later", len(later)-maxNamed)
	}
	return threads
}

func (h *hold) settleTasks() {
	h.taskMemory.Seal()
	h.ifTasksWanted(func() (err error) {
		if h.tasksCopied {
			h.taskMemory.Confine(func() {
				h.result.Tasks, err = h.Python.CopiedTasks(h.taskMemory, h.greenlets, h.config.Locals)
			})
		}
		if h.tasksCopied && h.taskMemory.Refusals() == 0 {
			return err
		}
		h.Warnings.Addf("the tasks could not be copied while all stood still, so they were read one by one afterwards")
		h.result.Tasks = h.readTasks(h.greenlets)
		return nil
	})
}
