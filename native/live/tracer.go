package live

import (
	"sync"

	"github.com/pystackx/pystackx/internal/sys/osthread"
)

// A tracer runs jobs, one at a time, on the one OS thread that ptrace accepts them from.
type tracer struct {
	lock sync.Mutex
	jobs chan func()
}

// do runs job. If that returns false or panics, the tracing thread is ended,
// which is the only way to let go of a thread that has not stopped.
func (t *tracer) do(job func() (clean bool)) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.jobs == nil {
		jobs := make(chan func())
		osthread.Disposable(func() {
			prepareTracer()
			for next := range jobs {
				next()
			}
		})
		t.jobs = jobs
	}
	clean := false
	finished := make(chan any, 1)
	t.jobs <- func() {
		defer func() { finished <- recover() }()
		clean = job()
	}
	problem := <-finished
	if !clean {
		close(t.jobs)
		t.jobs = nil
	}
	if problem != nil {
		panic(problem)
	}
}

func (t *tracer) retire() {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.jobs != nil {
		close(t.jobs)
		t.jobs = nil
	}
}
