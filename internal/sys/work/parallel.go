package work

import (
	"iter"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

const maxWorkers = 4

// IdleProcessors counts the caller's processor, and the processors that nothing is running on.
// To a thread of the target, losing its processor to us is the same as being stopped.
func IdleProcessors() int {
	busy, known := procfs.RunnableThreads()
	if !known {
		return 1
	}
	idle := runtime.NumCPU() - busy + 1
	usable := min(idle, runtime.GOMAXPROCS(0), maxWorkers)
	return max(usable, 1)
}

// InParallel shares out the indexes below count among some workers, of which the caller is one.
// Another worker's panic is passed on to the caller.
func InParallel(count, workers int, worker func(indexes iter.Seq[int])) {
	var next atomic.Int64
	indexes := func(yield func(int) bool) {
		for {
			i := int(next.Add(1)) - 1
			if i >= count || !yield(i) {
				return
			}
		}
	}
	var helpers sync.WaitGroup
	var problem atomic.Pointer[any]
	for range min(workers, count) - 1 {
		helpers.Go(func() {
			debug.SetPanicOnFault(true)
			defer func() {
				if p := recover(); p != nil {
					problem.Store(&p)
				}
			}()
			worker(indexes)
		})
	}
	func() {
		defer helpers.Wait() // also in a panic, after which the workers' files may be unmapped
		worker(indexes)
	}()
	if p := problem.Load(); p != nil {
		panic(*p)
	}
}
