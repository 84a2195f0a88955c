package known

import (
	"path"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Functions that show why a process crashed.
var (
	throws      = pattern{exact: []string{"__cxa_throw", "__cxa_rethrow", "std::rethrow_exception"}}
	pureVirtual = pattern{exact: []string{"__cxa_pure_virtual", "__cxa_deleted_virtual"}}
	dropsThread = pattern{suffixes: []string{"::thread::~thread", "::thread::operator="}}
	endsThread  = pattern{substrings: []string{"pthread_exit", "PyThread_exit_thread", "_Unwind_ForcedUnwind"}}
	finalizes   = pattern{exact: []string{"Py_FinalizeEx", "_Py_Finalize", "Py_Finalize", "exit", "__run_exit_handlers"}}
	deallocates = pattern{
		exact:    []string{"_Py_Dealloc", "_PyObject_Free", "PyObject_Free", "PyObject_GC_Del", "PyObject_GC_UnTrack"},
		suffixes: []string{"dealloc"},
	}
	runsCallback = pattern{exact: []string{"closure_fcn", "_CallPythonObject"}, prefixes: []string{"ffi_closure_"}}
	// needsNoGIL is the part of the C API that any thread may call.
	needsNoGIL = pattern{
		prefixes: []string{"PyGILState_", "PyThread", "PyMem_Raw", "PyEval_RestoreThread", "PyEval_Acquire", "PyOS_",
			"PyMutex_"},
		substrings: []string{"Py_FatalError", "Py_Initialize"},
	}
)

// Throws reports whether a function throws a C++ exception.
func Throws(function string) bool { return throws.matches(function) }

// IsPureVirtual reports whether a function stands in for a virtual one that has no body.
func IsPureVirtual(function string) bool { return pureVirtual.matches(function) }

// DropsThread reports whether a function terminates the program if a std::thread has not been joined.
func DropsThread(function string) bool { return dropsThread.matches(function) }

// EndsThread reports whether a function ends the calling thread by unwinding it.
func EndsThread(function string) bool { return endsThread.matches(function) }

// Finalizes reports whether a function shuts the interpreter or the process down.
func Finalizes(function string) bool { return finalizes.matches(function) }

// IsDeallocator reports whether a site is in the interpreter's freeing of an object.
func IsDeallocator(site *report.Site) bool {
	return site.Role == report.Interpreter && deallocates.matches(site.Function)
}

// RunsCallback reports whether a site is on the way from C into a ctypes callback.
func RunsCallback(site *report.Site) bool {
	if site.Function == "" {
		return isCtypes(site.Module)
	}
	return site.Role != "" && runsCallback.matches(site.Function)
}

func isCtypes(module string) bool { return stemOf(module) == "_ctypes" }

// NeedsGIL reports whether a function is in the C API, and may be called only with the GIL.
func NeedsGIL(function string) bool {
	return strings.HasPrefix(strings.TrimPrefix(function, "_"), "Py") && !needsNoGIL.matches(function)
}

// EndsSlowTests reports whether a site is in a plug-in that ends the process when a test takes too long.
func EndsSlowTests(site *report.Site) bool {
	return site.Kind == report.Python && path.Base(site.File) == "pytest_timeout.py"
}
