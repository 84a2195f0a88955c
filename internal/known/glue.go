package known

import (
	"path"

	"github.com/pystackx/pystackx/report"
)

var (
	cythonWrappers = pattern{substrings: []string{"__pyx_pw_"}}
	glueFunctions  = pattern{prefixes: []string{
		"__Pyx_", "__pyx_tp_", "__pyx_getprop_", "__pyx_setprop_", "__pyx_FusedFunction_",
		"pybind11::", "nanobind::", "_cffi_",
	}}
	glueFiles   = pattern{substrings: []string{"/include/pybind11/"}}
	glueModules = pattern{prefixes: []string{"_cffi_backend"}}
)

// IsGlue reports whether a native site is in what a binding tool puts between Python and the code that it calls.
func IsGlue(site *report.Site) bool {
	function := site.CFunction()
	switch {
	case site.Role == report.System:
		return false
	case site.Role == report.Interpreter:
		return traitsOf(function)&ctypesCall != 0
	case site.Generated != nil:
		return cythonWrappers.matches(function)
	}
	return glueFunctions.matches(function) || glueFiles.matches(site.File) || glueModules.matches(path.Base(site.Module))
}
