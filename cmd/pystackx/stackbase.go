package main

import (
	"errors"
	"fmt"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/report"
)

func (f *dumpFlags) printBound(read reader) error {
	switch {
	case f.stackBase != "eval" && f.stackBase != "top":
		return fmt.Errorf("--stack-base is eval or top, not %q", f.stackBase)
	case f.format != "text":
		return errors.New("--stack-base prints only an address; without it, --json has stack_base and stack_top for every thread")
	}
	r, err := read(pystackx.Options{Thread: f.thread, MainThread: true, Detail: pystackx.AddressesOnly, Stop: f.stop})
	if err != nil {
		return failure{err}
	}
	bound, err := boundOf(r.Processes[0], f.stackBase == "top")
	if err == nil {
		_, err = fmt.Println(bound)
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

func boundOf(process *report.Process, top bool) (report.Addr, error) {
	t := process.Threads[0]
	hasEval := false
	for _, frame := range t.Frames {
		hasEval = hasEval || frame.Eval || frame.Kind == report.Python
	}
	const useTop = "--stack-base=top gives a bound that needs none"
	switch {
	case len(process.Threads) > 1:
		return 0, fmt.Errorf("%d threads have that name; choose one by its id, such as --thread %d", len(process.Threads),
			t.TID)
	case t.State == report.Exited:
		return 0, fmt.Errorf("the main thread of process %d has exited; choose another with --thread", process.PID)
	case top && t.StackTop != 0:
		return t.StackTop, nil
	case !top && t.StackBase != 0:
		return t.StackBase, nil
	case len(t.Frames) == 0 || t.Frames[0].Kind == report.Python && t.Frames[len(t.Frames)-1].Kind == report.Python:
		return 0, fmt.Errorf("the C stack of thread %d cannot be read: %s", t.TID, lastOf(process.Warnings, "it has none"))
	case top:
		return 0, fmt.Errorf("thread %d is on a stack that is not its own, such as a coroutine's, and its top is not known",
			t.TID)
	case process.PythonVersion == "" && !hasEval:
		return 0, fmt.Errorf("process %d has no eval frame, as it runs no Python; %s", process.PID, useTop)
	case hasEval || t.Incomplete:
		return 0, fmt.Errorf("the stack of thread %d is damaged, so its outermost eval frame is not certain; %s", t.TID, useTop)
	}
	return 0, fmt.Errorf("thread %d has no eval frame, as it is running no Python code now; %s", t.TID, useTop)
}

func lastOf(texts []string, otherwise string) string {
	if len(texts) == 0 {
		return otherwise
	}
	return texts[len(texts)-1]
}
