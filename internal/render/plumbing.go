package render

import (
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// tellsStory says which frames are worth a row: Python's, the program's own C
// code, the built-in that was called, and the call into the system's libraries.
func tellsStory(t *report.Thread) []bool {
	frames := t.Frames
	shown := make([]bool, len(frames))
	runsPython := slices.ContainsFunc(frames, func(f report.Frame) bool { return f.Kind == report.Python })
	belowPython, builtinShown, caller := false, false, ""
	for i, f := range frames {
		switch {
		case f.Kind == report.Python:
			shown[i], belowPython, builtinShown = true, true, false
		case f.SignalFrame:
			shown[i], caller = true, ""
			continue
		case f.Eval:
			shown[i] = i+1 == len(frames) || frames[i+1].Kind != report.Python
		case f.Role == report.System:
			shown[i] = !isStartUp(f.Function) && i > 0 && (!runsPython || f.Module != caller && f.Function != "" && !strings.HasPrefix(path.Base(f.Module), "libffi"))
			if !shown[i] && f.Module != caller && f.Function == "" && i > 0 {
				continue // its first named frame will do
			}
		case f.Role == report.Interpreter && runsPython:
			// Above the first Python frame may be a program that has the interpreter linked in.
			shown[i] = isLandmark(f.Function) || !builtinShown && !isPlumbing(f.Function)
			builtinShown = builtinShown || shown[i] && belowPython && !isLandmark(f.Function)
		default:
			shown[i] = !isStartUp(f.Function) || !runsPython && f.Function == "main"
			builtinShown = true
		}
		caller = f.Module
	}
	hideGlue(frames, shown)
	// Where a thread is, matters, unless it is only how the last call that is shown does its job.
	if last := len(frames) - 1; last >= 0 {
		inner := last
		for inner > 0 && frames[inner-1].Module == frames[last].Module {
			inner--
		}
		shown[last] = shown[last] || t.Syscall == "" && frames[last].Role != report.System || !slices.Contains(shown[inner:], true)
	}
	return shown
}

func isStartUp(function string) bool {
	switch function {
	case "_start", "main", "__libc_start_main", "__libc_start_call_main", "clone", "clone3", "__clone", "__clone3", "start_thread":
		return true
	}
	return false
}

// isLandmark is for the interpreter's functions that explain why Python code, or a wait, comes next.
func isLandmark(function string) bool {
	switch function {
	case "take_gil", "gc_collect_main", "_PyGC_Collect", "collect", "Py_FinalizeEx", "_Py_Finalize", "Py_Finalize",
		"PyErr_CheckSignals", "_PyErr_CheckSignalsTstate", "slot_tp_finalize", "slot_tp_del", "Py_FatalError", "_Py_FatalErrorFunc":
		return true
	}
	return false
}

// isPlumbing is for the interpreter's functions that only pass a call on.
func isPlumbing(function string) bool {
	if function == "" || isStartUp(function) {
		return true
	}
	lower := strings.ToLower(function)
	if strings.Contains(lower, "vectorcall") || strings.Contains(lower, "fastcall") {
		return true
	}
	if function == "PyCFuncPtr_call" { // all that is seen of a call through ctypes
		return false
	}
	for _, prefix := range []string{
		"Py", "_Py", "_TAIL_CALL_", "pymain_", "pyrun_", "run_", "call_", "do_call", "ext_do_call", "trace_call", "fast_function",
		"function_", "cfunction_", "method_", "methoddescr_", "instancemethod_", "instance_", "wrap", "slot_", "type_call", "object_vacall",
		"callmethod", "property_descr_", "gen_", "coro_", "binary_", "t_bootstrap", "thread_run", "pythread_wrapper", "context_run",
		"partial_call", "py_trampoline", "maybe_call", "import_", "handle_signals", "make_pending_calls", "eval_frame_",
	} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}

// Story says which frames of a running thread are worth showing.
func Story(frames []report.Frame) []bool { return tellsStory(&report.Thread{Frames: frames}) }
