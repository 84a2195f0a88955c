package capture

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
)

// A Result is one reading of a process.
type Result struct {
	Threads []*Thread
	Tasks   []cpython.Task
	// UnreadTasks counts the tasks that a plain dump had no time for. LacksTasks is set if any task may be missing.
	UnreadTasks int
	LacksTasks  bool
	// MayRunLoop is false if no thread runs an event loop, or if tasks were not wanted.
	MayRunLoop bool
	// Collecting is set if a garbage collection was running.
	Collecting bool
}

// ReadAll reads the threads that the configuration selects. It fails only if all have exited, or if ctx ends.
func (p *Process) ReadAll(ctx context.Context) (*Result, error) {
	tids, err := p.selectThreads()
	if err != nil {
		return nil, err
	}
	p.offerEvidence()
	var result *Result
	if p.config.HoldAll != nil {
		result = p.readTogether(ctx, tids)
	} else {
		result = &Result{Collecting: p.isCollecting(), Threads: p.readSingly(ctx, tids)}
		result.Tasks = p.readTasks(p.findGreenlets())
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A list of thread states that merely changed under us has cost nothing, unless a thread went without its state.
	index := p.states.Load()
	lostState := index.err != nil && slices.ContainsFunc(result.Threads, (*Thread).lacksState)
	if index.damaged || lostState {
		p.Warnings.Addf("%v", index.err)
	}
	result.Threads = slices.DeleteFunc(result.Threads, func(t *Thread) bool { return t == nil })
	if len(result.Threads) == 0 {
		return nil, ExitedError{p.Info.PID, p.config.Threads.Name}
	}
	p.readSomeTasks(result)
	return result, nil
}

// An ExitedError says that all the threads which were to be read have exited.
type ExitedError struct {
	PID int
	// Thread is the thread that was asked for, if any.
	Thread string
}

func (e ExitedError) Error() string {
	if e.Thread != "" {
		return fmt.Sprintf("thread %s of process %d exited while it was being read", e.Thread, e.PID)
	}
	return fmt.Sprintf("process %d exited while it was being read", e.PID)
}

func (p *Process) isCollecting() bool { return p.Python != nil && p.Python.Collecting(p.Space) }

// readSingly reads each thread at its own moment. It gives nil for a thread that has exited.
func (p *Process) readSingly(ctx context.Context, tids []int) []*Thread {
	threads := make([]*Thread, len(tids))
	work.InParallel(len(tids), p.WorkersFor(len(tids)), func(indexes iter.Seq[int]) {
		r := p.newReader(len(tids) > 1)
		var own []int
		for i := range indexes {
			if ctx.Err() != nil {
				return
			}
			threads[i] = r.readGuarded(tids[i])
			own = append(own, i)
		}
		replaced := r.endSharing()
		for _, i := range own {
			if threads[i].uses(replaced) {
				threads[i] = r.readGuarded(tids[i])
			}
		}
	})
	return threads
}

func (c *reader) readGuarded(tid int) (got *Thread) {
	read := c.read
	if c.config.Unstopped {
		read = c.readUnstopped
	}
	if err := work.Guard(func() { got = read(tid) }); err != nil {
		c.Warnings.Addf("thread %d: %v", tid, err)
		return &Thread{Thread: native.Thread{TID: tid}, Unsure: "it could not be read"}
	}
	return got
}
