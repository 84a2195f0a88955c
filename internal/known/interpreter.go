package known

import (
	"strings"

	"github.com/pystackx/pystackx/report"
)

// A trait is a fact about one of the interpreter's C functions.
type trait uint

const (
	// landmark functions explain why Python code, or a wait, comes next.
	landmark trait = 1 << iota
	collector
	gilWait
	gilAcquire
	lockAcquire
	ctypesCall
)

func traitsOf(function string) trait {
	switch function {
	case "gc_collect_main", "_PyGC_Collect", "collect":
		return collector | landmark
	case "gc_collect", "gc_collect_region", "gc_collect_internal", "collect_with_callback", "gc_collect_with_callback":
		return collector
	case "take_gil":
		return gilWait | landmark
	case "PyEval_RestoreThread", "PyEval_AcquireThread":
		return gilAcquire
	case "PyThread_acquire_lock":
		return lockAcquire
	case "PyCFuncPtr_call":
		return ctypesCall
	case "Py_FinalizeEx", "_Py_Finalize", "Py_Finalize", "PyErr_CheckSignals", "_PyErr_CheckSignalsTstate",
		"slot_tp_finalize", "slot_tp_del", "Py_FatalError", "_Py_FatalErrorFunc":
		return landmark
	}
	return 0
}

// IsLandmark reports whether a function of the interpreter explains why Python code, or a wait, comes next.
func IsLandmark(function string) bool { return traitsOf(function)&landmark != 0 }

// IsCollector reports whether a site is in the garbage collector.
func IsCollector(site *report.Site) bool {
	return site.Role == report.Interpreter && traitsOf(site.Function)&collector != 0
}

// WaitsForGIL reports whether a function is the one in which a thread waits for the GIL.
func WaitsForGIL(function string) bool { return traitsOf(function)&gilWait != 0 }

// AcquiresGIL reports whether an exported function does little but call the one of [WaitsForGIL].
func AcquiresGIL(function string) bool { return traitsOf(function)&gilAcquire != 0 }

// AcquiresLock reports whether a function takes one of the interpreter's plain locks, as Python 2's GIL is.
func AcquiresLock(function string) bool { return traitsOf(function)&lockAcquire != 0 }

// LocksPyMutex reports whether a function belongs to PyMutex.
func LocksPyMutex(function string) bool { return strings.Contains(function, "PyMutex_") }

var (
	plumbing = pattern{exact: []string{""}, prefixes: []string{
		"Py", "_Py", "_TAIL_CALL_", "pymain_", "pyrun_", "run_", "call_", "do_call", "ext_do_call", "trace_call",
		"fast_function", "function_", "cfunction_", "method_", "methoddescr_", "instancemethod_", "instance_", "wrap",
		"slot_", "type_call", "object_vacall", "callmethod", "property_descr_", "gen_", "coro_", "binary_",
		"t_bootstrap", "thread_run", "pythread_wrapper", "context_run", "partial_call", "py_trampoline", "maybe_call",
		"import_", "handle_signals", "make_pending_calls", "eval_frame_", "py::",
	}}
	// callingConventions is matched in lower case.
	callingConventions = pattern{substrings: []string{"vectorcall", "fastcall"}}
)

// IsOpcodeHandler reports whether a function is one instruction of the eval function, in a build that uses tail calls.
func IsOpcodeHandler(function string) bool { return strings.HasPrefix(function, "_TAIL_CALL_") }

// IsPlumbing reports whether a function of the interpreter only passes a call on.
func IsPlumbing(function string) bool {
	if traitsOf(function)&ctypesCall != 0 {
		return false // it is all that is seen of a call through ctypes
	}
	return plumbing.matches(function) || IsStartUp(function) || callingConventions.matches(strings.ToLower(function))
}

// StopsTheWorld reports whether a function waits for the other threads of a free-threaded interpreter.
func StopsTheWorld(function string) bool {
	return strings.HasPrefix(function, "stop_the_world") || strings.HasPrefix(function, "_PyEval_StopTheWorld")
}

// Reattaches reports whether a function waits for the world to be started again.
func Reattaches(function string) bool {
	return function == "_PyThreadState_Attach" || function == "tstate_wait_attach"
}
