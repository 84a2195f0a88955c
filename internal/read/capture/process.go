// Package capture makes one consistent reading of a thread: its C stack, its Python frames, and how the two pair up.
// It is the only caller of [native.Target.Observe], and so the only place where a thread is kept waiting.
//
// A dump calls [Open] and [Process.ReadAll]. A profile calls [Track], and then [Tracker.Sample] again and again.
//
// Begin reading at reader.read in retry.go, whose decisions are in attempt.go. reader.go and stop.go make one attempt,
// and hold.go reads all threads in one stop. glimpse.go and the files named perf read a thread with no stop.
package capture

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// Config says what to read.
type Config struct {
	Threads Selection
	// Locals, if set, asks for the variables of each Python frame.
	Locals *cpython.Limits
	// Tasks asks for all tasks. SomeTasks asks for as many tasks as are quick to read, if a thread runs an event loop.
	Tasks, SomeTasks bool
	// Names says that frames and threads will be named, so that an idle processor can open symbols early.
	Names bool
	// Unstopped says that the target stops no thread, so that a running thread has only its Python frames read.
	Unstopped bool
	// Serially keeps to one processor.
	Serially bool
	// Memo, if set, is shared with other processes.
	Memo *work.Memo
	// HoldAll, if set, stops all threads until its result is called.
	HoldAll func() (release func())
}

// A Process is an open process: its memory, its modules and its interpreter.
type Process struct {
	Target native.Target
	Info   native.Process
	Space  *native.Space
	// Interpreter is nil if the process has no interpreter. Python is the same interpreter, but is also nil if the
	// interpreter's version cannot be read.
	Interpreter, Python *cpython.Runtime
	Warnings            *work.Warnings
	Memo                *work.Memo

	// runsOtherPython is set for an implementation that is not CPython.
	runsOtherPython bool

	config  Config
	anchors native.Anchors
	states  atomic.Pointer[stateIndex]
	// tids are the threads at the time of opening. sortedIDs has the same ids, or none in another pid namespace.
	tids, sortedIDs []int
	// idleProcessors is how many processors can be used without taking one from the target.
	idleProcessors int
	background     sync.WaitGroup

	namesOnce       sync.Once
	standardLibrary string
	names           map[native.Addr]cpython.ThreadName

	refreshes atomic.Int32
	readings  atomic.Int64
}

// OpenMemory reads only a target's mappings. It looks for no interpreter.
func OpenMemory(target native.Target) (*Process, error) { return newProcess(target, Config{}) }

// Open reads a target's mappings, and finds its interpreter. It stops no thread.
func Open(target native.Target, config Config) (*Process, error) {
	tids, err := target.Threads()
	if err != nil {
		return nil, err
	}
	p, err := newProcess(target, config)
	if err != nil {
		return nil, err
	}
	p.tids = tids
	p.countIdleProcessors()
	if target.Identify(p.Info.PID) == p.Info.PID {
		p.sortedIDs = slices.Sorted(slices.Values(tids))
	}
	p.Prepare(p.preloadModules)
	p.findPython()
	// The first look may have met our own start-up, or our parent's last steps.
	p.countIdleProcessors()
	p.Prepare(p.readNames)
	return p, nil
}

func (p *Process) countIdleProcessors() {
	if !p.config.Serially {
		p.idleProcessors = max(p.idleProcessors, work.IdleProcessors())
	}
}

func newProcess(target native.Target, config Config) (*Process, error) {
	space, err := native.NewSpace(target)
	if err != nil {
		space.Close()
		return nil, err
	}
	space.Share(config.Memo)
	p := &Process{
		Target: target, Info: target.Process(), Space: space, Warnings: &work.Warnings{},
		Memo: config.Memo, config: config, idleProcessors: 1,
	}
	p.states.Store(&stateIndex{})
	return p, nil
}

// Close unmaps the process's files. It leaves the target open.
func (p *Process) Close() {
	p.background.Wait()
	p.Space.Close()
}

// AllWarnings returns the warnings of the reading, of the target and of the modules.
func (p *Process) AllWarnings() []string {
	p.background.Wait()
	if target, ok := p.Target.(interface{ TakeWarnings() []string }); ok {
		for _, warning := range target.TakeWarnings() {
			p.Warnings.Addf("%s", warning)
		}
	}
	for _, module := range p.Space.Modules() {
		for _, warning := range module.Warnings() {
			p.Warnings.Addf("%s", warning)
		}
	}
	return p.Warnings.List()
}

// Role says whether a module is the interpreter's or the system's. A role decides only what is shown and looked up by
// default, so file names are evidence enough.
func (p *Process) Role(module *native.Module) report.Role {
	switch {
	case p.Interpreter != nil && (module == p.Interpreter.Module || known.IsStandardExtension(module.Path)):
		return report.Interpreter
	case known.LibraryOf(module.Path).IsSystem():
		return report.System
	}
	return ""
}

// IdleProcessors is how many processors can be used without taking one from the target.
func (p *Process) IdleProcessors() int { return p.idleProcessors }

// ThreadIDs returns the ids of all the threads that the process had when it was opened.
func (p *Process) ThreadIDs() []int { return p.tids }

// WorkersFor is how many workers are worth starting for some threads.
func (p *Process) WorkersFor(threads int) int {
	const threadsPerWorker = 16 // to repay starting one, and filling its caches
	return min(p.idleProcessors, threads/threadsPerWorker)
}

// Guard runs a part of the reading whose failure costs only a warning.
func (p *Process) Guard(what string, part func()) {
	if err := work.Guard(part); err != nil {
		p.Warnings.Addf("%s: %v", what, err)
	}
}

// Prepare starts a job in the background if a processor is idle, and otherwise drops the job. So a job may only do
// early what would be done anyway when its result is needed.
func (p *Process) Prepare(job func()) {
	if p.config.Names && p.idleProcessors > 1 {
		p.background.Go(func() { p.Guard("reading names", job) })
	}
}

// preloadModules opens the two modules that are on nearly every stack.
func (p *Process) preloadModules() {
	for _, module := range slices.Backward(p.Space.Modules()) {
		if module.Path == p.Info.Executable || known.LibraryOf(module.Path).IsLibc() {
			module.Preload()
		}
	}
}

// refresh catches up with threads that have started and libraries that have been loaded, unless that has been done too
// often.
func (p *Process) refresh() {
	if p.refreshes.Add(1) > maxRefreshes {
		return
	}
	_ = p.Space.Reload() // if the process is gone, the next reading finds that out
	p.indexStates()
}

func (p *Process) canRefresh() bool { return p.refreshes.Load() < maxRefreshes }

// maxRefreshes keeps a dump of many damaged stacks from reading the mappings again for each.
const maxRefreshes = 64
