package inspect

import (
	"errors"
	"fmt"
	"iter"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	maxWorkers = 4
	// threadsPerWorker is how many it takes to repay starting a worker and filling its caches.
	threadsPerWorker = 16
)

// guard turns a panic into an error, so that it costs only one part of the report.
func guard(part func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = errors.New("a file was truncated or became unreadable while in use")
		default:
			err = fmt.Errorf("internal error, which is a bug in pystackx: %v", problem)
		}
	}()
	part()
	return nil
}

// idleProcessors counts our own, and those that nothing is running on. To a
// thread, losing its processor to us is the same as being stopped.
func idleProcessors() int {
	fd, err := unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 1
	}
	defer func() { _ = unix.Close(fd) }()
	var load [80]byte
	_, _ = unix.Read(fd, load[:])
	fields := strings.Fields(string(load[:]))
	if len(fields) < 4 {
		return 1
	}
	running, _, _ := strings.Cut(fields[3], "/")
	busy, _ := strconv.Atoi(running)
	return max(min(runtime.NumCPU()-busy+1, runtime.GOMAXPROCS(0), maxWorkers), 1)
}

func (in *inspection) workersFor(threads int) int {
	return min(in.idleProcessors, threads/threadsPerWorker)
}

// meanwhile runs job on an idle processor, or else at once. The result waits for it.
func (in *inspection) meanwhile(job func()) (wait func()) {
	guarded := func() {
		if err := guard(job); err != nil {
			in.warnf("%v", err)
		}
	}
	var running sync.WaitGroup
	if in.idleProcessors > 1 {
		running.Go(guarded)
	} else {
		guarded()
	}
	return running.Wait
}

// inParallel shares out the indexes below count among some workers.
// A helper's panic is passed on to the caller.
func inParallel(count, workers int, worker func(indexes iter.Seq[int])) {
	var next atomic.Int64
	work := func() {
		worker(func(yield func(int) bool) {
			for i := int(next.Add(1)) - 1; i < count && yield(i); {
				i = int(next.Add(1)) - 1
			}
		})
	}
	var helpers sync.WaitGroup
	var problem atomic.Pointer[any]
	for range min(workers, count) - 1 {
		helpers.Go(func() {
			defer func() {
				if p := recover(); p != nil {
					problem.Store(&p)
				}
			}()
			work()
		})
	}
	work()
	if helpers.Wait(); problem.Load() != nil {
		panic(*problem.Load())
	}
}

// preload uses an idle processor on the two modules that are on nearly every stack.
func (in *inspection) preload() {
	for _, module := range slices.Backward(in.space.Modules()) {
		if in.Detail != AddressesOnly && in.idleProcessors > 1 && (module.Path == in.info.Executable || strings.Contains(module.Path, "/libc.")) {
			module.Preload()
		}
	}
}

// lookAhead uses an idle processor for what will be wanted once the threads have been read.
func (in *inspection) lookAhead() {
	if in.Detail != AddressesOnly && in.idleProcessors > 1 {
		in.readNames()
	}
}
