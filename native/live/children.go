package live

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/osthread"
)

// A childGuard keeps a SIGCHLD from being sent while the thread that started the child is stopped. The kernel does not
// discard an ignored signal to a traced thread, and wakes another in place of a stopped one, which cuts its call.
//
// The end of a traced child is made known to its parent only when the tracer lets go. So the children are attached to,
// and not stopped, by an OS thread that then ends. Its methods are called on the tracer's thread.
type childGuard struct {
	process *Process
	// seized says of each child whether it could be attached to.
	seized map[int]bool
	jobs   chan func()
	tid    int
}

// cover is called before a thread is seized, and again until it has stopped, in case it is just forking.
func (g *childGuard) cover(tid int, threadSeized bool) {
	p := g.process
	if p.attached {
		return // a tree is told of each end first
	}
	children, _ := p.tasks.Thread(tid).Children()
	var fresh []int
	for _, child := range children {
		if _, known := g.seized[child]; !known && child != os.Getpid() {
			fresh = append(fresh, child)
		}
	}
	if len(fresh) == 0 {
		return
	}
	if s, _ := p.tasks.Thread(tid).Status(); s.Threads <= 1 || !s.Discarded().Has(unix.SIGCHLD) {
		return
	}
	g.do(func() {
		for _, child := range fresh {
			g.seized[child] = ptrace(unix.PTRACE_SEIZE, child, 0) == nil || !threadSeized && !Alive(child)
		}
	})
}

func (g *childGuard) do(job func()) {
	if g.jobs == nil {
		g.seized, g.jobs = map[int]bool{}, make(chan func())
		osthread.Disposable(func() {
			g.tid = unix.Gettid()
			for next := range g.jobs {
				next()
			}
		})
	}
	done := make(chan struct{})
	g.jobs <- func() {
		defer close(done)
		job()
	}
	<-done
}

// release is called once the threads run again. It returns when the children have been let go.
func (g *childGuard) release() {
	if g.jobs == nil {
		return
	}
	g.do(func() {
		for child, seized := range g.seized {
			g.settle(child, seized)
		}
	})
	close(g.jobs)
	for start := time.Now(); unix.Tgkill(os.Getpid(), g.tid, 0) == nil && time.Since(start) < stopDeadline; {
		pause(20 * time.Microsecond)
	}
}

func (g *childGuard) settle(child int, seized bool) {
	warnings := &g.process.warnings
	if !seized {
		if !Alive(child) {
			warnings.add(fmt.Sprintf("process %d ended during a stop, and its SIGCHLD may have cut short a system call of process %d",
				child, g.process.info.PID))
		}
		return
	}
	// Being traced, it may have been woken by an ignored signal itself.
	var regs registerSet
	if event, stopped, _ := pollStop(child); stopped && cutsOnlyWhenTraced(child, event) && regs.load(child) == nil {
		r := rescuer{began: func(int) (int64, int64) { return 0, monotonicNow() }, warn: warnings.addCall, seen: &sightings{}}
		r.rescue(child, regs)
	}
}
