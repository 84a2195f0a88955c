package live

import (
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/osthread"
	"github.com/pystackx/pystackx/internal/sys/sigaction"
)

// Repeat calls step until it returns false, on an OS thread that does its own
// ptrace work. That spares the target the wake-ups of handing each stop to
// another thread. The processes that step opens with open must be used only within it.
//
// Meanwhile SIGCHLD is not delivered, as each stop would raise it.
func Repeat(step func(open func(pid int) (*Process, error)) bool) {
	previous, _ := sigaction.Swap(unix.SIGCHLD, &sigaction.Action{})
	defer func() { _, _ = sigaction.Swap(unix.SIGCHLD, &previous) }()
	tracer := &callerAsTracer{}
	open := func(pid int) (*Process, error) {
		p, err := Open(pid)
		if err == nil {
			p.tracer = tracer.do
			p.sampling = true
		}
		return p, err
	}
	for more := true; more; {
		finished := make(chan any)
		osthread.Disposable(func() {
			defer func() { finished <- recover() }()
			prepareTracer()
			for tracer.holding = false; more && !tracer.holding; {
				more = step(open)
			}
		})
		if problem := <-finished; problem != nil {
			panic(problem)
		}
	}
}

type callerAsTracer struct {
	// holding is set once a thread could not be let go, which ending this one will do.
	holding bool
}

func (t *callerAsTracer) do(job func() (clean bool)) {
	clean := false
	defer func() { t.holding = t.holding || !clean }()
	clean = job()
}

func prepareTracer() {
	debug.SetPanicOnFault(true)
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0) // a stopped thread waits out our sleeps
}
