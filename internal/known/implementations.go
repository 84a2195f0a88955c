package known

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// An implementation is a Python that is not CPython.
type implementation struct {
	name string
	// module matches the file name of its program or library, or that of the virtual machine which runs it.
	module string
	// argument, if set, must match a word of the command too.
	argument string
}

func implementations() []implementation {
	const jvm = `^libjvm\.so$`
	return []implementation{
		{name: "PyPy", module: `^libpypy[\d.]*-c\.so$|^pypy[\d.]*(-c)?$`},
		{name: "GraalPy", module: `^libpythonvm\.so$|^graalpy(thon)?[\d.]*$`},
		{name: "GraalPy", module: jvm, argument: `\bGraalPythonMain$`},
		{name: "Jython", module: jvm, argument: `^org\.python\.util\.jython$|(^|/)jython[\w.-]*\.jar$`},
		{name: "IronPython", module: `^libcoreclr\.so$|^mono(-sgen)?$`, argument: `(^|/)ipy\d*(\.dll|\.exe)?$`},
		{name: "MicroPython", module: `^(lib)?micropython(\.so)?$`},
		{name: "RustPython", module: `^rustpython$`},
	}
}

// OtherPython names the implementation of Python in a process that has no CPython, from the paths of its modules and its
// command. It returns "" if it knows of none.
func OtherPython(modules, command []string) string {
	for _, each := range implementations() {
		module := regexp.MustCompile(each.module)
		isLoaded := slices.ContainsFunc(modules, func(name string) bool { return module.MatchString(path.Base(name)) })
		if !isLoaded {
			continue
		}
		if each.argument == "" || slices.ContainsFunc(command, regexp.MustCompile(each.argument).MatchString) {
			return each.name
		}
	}
	return ""
}

const unsupportedPython = ", which is not supported: pystackx reads only CPython, so only C frames are shown"

// UnsupportedPython is the warning for a result of [OtherPython].
func UnsupportedPython(name string) string { return "this process runs " + name + unsupportedPython }

// IsUnsupportedPython reports whether a warning is one of [UnsupportedPython].
func IsUnsupportedPython(warning string) bool { return strings.HasSuffix(warning, unsupportedPython) }
