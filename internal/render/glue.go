package render

import (
	"path"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// hideGlue hides what binding tools put between Python and the code that it calls,
// unless that is all there is to show of the call.
func hideGlue(frames []report.Frame, shown []bool) {
	lastGlue, told := -1, false
	settle := func() {
		if lastGlue >= 0 && !told {
			shown[lastGlue] = true
		}
		lastGlue, told = -1, false
	}
	for i, f := range frames {
		switch {
		case f.Kind == report.Python:
			settle()
		case !shown[i]:
		case isGlue(f.Site):
			shown[i] = false
			// A wrapper has the name of the function that it wraps, which is worth more than a helper's.
			if lastGlue < 0 || f.Generated != nil {
				lastGlue = i
			}
		case f.Role == "" || f.Role == report.System && lastGlue >= 0 && frames[lastGlue].Role != "":
			told = true
		}
	}
	settle()
}

func isGlue(site *report.Site) bool {
	function := site.CFunction()
	switch {
	case site.Role == report.System:
		return false
	case site.Role == report.Interpreter:
		return function == "PyCFuncPtr_call"
	case site.Generated != nil:
		return strings.Contains(function, "__pyx_pw_")
	}
	for _, prefix := range []string{"__Pyx_", "__pyx_tp_", "__pyx_getprop_", "__pyx_setprop_", "__pyx_FusedFunction_", "pybind11::", "nanobind::", "_cffi_"} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return strings.Contains(site.File, "/include/pybind11/") || strings.HasPrefix(path.Base(site.Module), "_cffi_backend")
}
