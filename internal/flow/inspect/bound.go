package inspect

import (
	"fmt"
	"slices"

	"github.com/pystackx/pystackx/report"
)

// StackBound returns the stack base of a process's only thread or, with top, the top of that thread's stack.
// The error says why there is no bound that is certain.
func StackBound(process *report.Process, top bool) (report.Addr, error) {
	thread := process.Threads[0]
	bound := thread.StackBase
	if top {
		bound = thread.StackTop
	}
	switch {
	case len(process.Threads) > 1:
		return 0, fmt.Errorf("%d threads have that name; choose one by its id, such as --thread %d", len(process.Threads), thread.TID)
	case thread.State == report.Exited:
		return 0, fmt.Errorf("the main thread of process %d has exited; choose another with --thread", process.PID)
	case bound != 0:
		return bound, nil
	case lacksCFrames(thread):
		return 0, fmt.Errorf("the C stack of thread %d cannot be read: %s", thread.TID, whyNoCStack(process))
	case top:
		return 0, fmt.Errorf("thread %d is on a stack that is not its own, such as a coroutine's, and its top is not known", thread.TID)
	}
	return 0, fmt.Errorf("%s; --stack-base=top gives a bound that needs none", whyNoBase(process, thread))
}

// lacksCFrames goes by the two ends of the stack, where a thread that was unwound has C frames.
func lacksCFrames(thread *report.Thread) bool {
	frames := thread.Frames
	if len(frames) == 0 {
		return true
	}
	return frames[0].Kind == report.Python && frames[len(frames)-1].Kind == report.Python
}

func whyNoCStack(process *report.Process) string {
	if len(process.Warnings) == 0 {
		return "it has none"
	}
	return process.Warnings[len(process.Warnings)-1]
}

func whyNoBase(process *report.Process, thread *report.Thread) string {
	hasEval := slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.Eval || f.Kind == report.Python })
	switch {
	case process.PythonVersion == "" && !hasEval:
		return fmt.Sprintf("process %d has no eval frame, as it runs no Python", process.PID)
	case hasEval || thread.Incomplete:
		return fmt.Sprintf("the stack of thread %d is damaged, so its outermost eval frame is not certain", thread.TID)
	}
	return fmt.Sprintf("thread %d has no eval frame, as it is running no Python code now", thread.TID)
}
