// Package inspect turns a target into a report.
package inspect

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// Detail is how much is looked up for each frame.
type Detail int

const (
	// Usual is names for all frames, and source positions for the program's own.
	Usual Detail = iota
	// AddressesOnly looks up nothing.
	AddressesOnly
	// Everything adds source positions for the interpreter and the system's libraries.
	Everything
)

// Options say what to inspect, and how.
type Options struct {
	// Thread is a thread's id or name. The other threads are not touched.
	Thread string
	// MainThread chooses the thread whose id is the process's, if Thread is empty.
	MainThread bool
	Detail     Detail
	// Locals, if set, asks for the variables of each Python frame.
	Locals *Limits
	Tasks  bool
	// AmongOthers says that the report has other processes, which may wait for this one's locks.
	AmongOthers bool
	// NameTest reads which pytest test is running. For a crash that is always done.
	NameTest bool
	// LeaveMapped saves unmapping the files, for a program that is about to end.
	LeaveMapped bool
	// HoldAll, if set, stops all threads until its result is called.
	HoldAll func() (release func())

	// onlyState is the one thread state to read. The list of them, and the names, are then left unread.
	onlyState native.Addr
	// onlyThreads is for the second reading of a finding.
	onlyThreads map[int]bool
	// inTree says that a process with no Python is no surprise.
	inTree bool
}

// An inspection is the making of one report.
type inspection struct {
	Options
	target native.Target
	info   native.Process
	space  *native.Space
	python *python
	tasks  []cpython.Task
	// listedIDs are the threads there were at first, sorted. It is empty if they know themselves by other ids.
	listedIDs []int
	// idleProcessors is how many can be used without taking one from the target.
	idleProcessors int

	refreshes    atomic.Int32
	captured     atomic.Int64
	warningsLock sync.Mutex
	warnings     []string
}

// Process inspects a target. It fails only if there is nothing at all to report.
func Process(target native.Target, options Options) (process *report.Process, err error) {
	in := &inspection{Options: options, target: target, info: target.Process(), idleProcessors: idleProcessors()}
	if problem := guard(func() { process, err = in.run() }); problem != nil {
		return nil, problem
	}
	return process, err
}

func (in *inspection) run() (*report.Process, error) {
	tids, err := in.target.Threads()
	if err != nil {
		return nil, err
	}
	if in.space, err = native.NewSpace(in.target); err != nil {
		return nil, err
	}
	if !in.LeaveMapped {
		defer in.space.Close()
	}
	in.idleProcessors = max(in.idleProcessors, idleProcessors())
	if in.target.Identify(in.info.PID) == in.info.PID {
		in.listedIDs = slices.Sorted(slices.Values(tids))
	}
	defer in.meanwhile(in.preload)()
	in.python = in.findPython()
	// The first look may have met our own start-up, or our parent's last steps.
	in.idleProcessors = max(in.idleProcessors, idleProcessors())
	if tids, err = in.choose(tids); err != nil {
		return nil, err
	}
	defer in.meanwhile(in.lookAhead)()
	process := in.newProcess()
	captures := in.captureAll(tids, process)
	if len(captures) == 0 {
		return nil, in.nothingCaptured()
	}
	sites := in.resolveSites(captures)
	process.Threads, process.Tasks = in.describeThreads(captures, sites), in.describeTasks(sites)
	if in.Detail != AddressesOnly && in.onlyState == 0 {
		if err := guard(func() { in.readWaits(captures, process.Threads) }); err != nil {
			in.warnf("reading what the threads wait for: %v", err)
		}
	}
	crashed := in.info.Signal != nil && in.Detail != AddressesOnly
	if crashed || in.NameTest {
		process.Test, process.Worker = in.currentTest()
	}
	if crashed {
		in.explainCrash(process, captures, sites)
	}
	process.Warnings = in.allWarnings()
	return process, nil
}

func (in *inspection) newProcess() *report.Process {
	process := &report.Process{
		PID: in.info.PID, ParentPID: in.info.Parent, Forked: in.info.Forked,
		Executable: in.info.Executable, Command: in.info.Command, Time: time.Now().UTC().Truncate(time.Millisecond),
	}
	if rt := in.python.runtime; rt != nil && rt.Version.Major != 0 {
		process.PythonVersion, process.FreeThreaded = rt.Version.String(), rt.Version.FreeThreaded
	}
	return process
}

func (in *inspection) nothingCaptured() error {
	if in.Thread != "" {
		return fmt.Errorf("thread %s of process %d exited while it was being read", in.Thread, in.info.PID)
	}
	return fmt.Errorf("process %d exited while it was being read", in.info.PID)
}

func (in *inspection) warnf(format string, args ...any) {
	const maxWarnings = 100
	in.warningsLock.Lock()
	defer in.warningsLock.Unlock()
	if text := fmt.Sprintf(format, args...); len(in.warnings) < maxWarnings && !slices.Contains(in.warnings, text) {
		in.warnings = append(in.warnings, text)
	}
}

// A disturber is a target that can tell what reading it has cost.
type disturber interface{ TakeWarnings() []string }

func (in *inspection) allWarnings() []string {
	if target, is := in.target.(disturber); is {
		for _, warning := range target.TakeWarnings() {
			in.warnf("%s", warning)
		}
	}
	for _, module := range in.space.Modules() {
		for _, warning := range module.Warnings() {
			in.warnf("%s", warning)
		}
	}
	return append([]string{}, in.warnings...)
}
