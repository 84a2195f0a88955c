package known

import (
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Paths of Python source files.
var (
	installations = pattern{substrings: []string{"/lib/python", "/lib64/python"}}
	packages      = pattern{substrings: []string{"-packages/"}}
	frozen        = pattern{prefixes: []string{"<frozen "}}
	testRunners   = pattern{
		substrings: []string{"/_pytest/", "/pluggy/", "-packages/pytest/", "-packages/xdist/", "-packages/execnet/"},
		suffixes:   []string{"/bin/pytest"},
	}
	importRoots = []string{"/site-packages/", "/dist-packages/", "/lib/python"}
)

// InStandardLibrary reports whether a site's file is part of Python's standard library.
func InStandardLibrary(site *report.Site) bool {
	return installations.matches(site.File) && !packages.matches(site.File) || frozen.matches(site.File)
}

// InLibrary reports whether a site's file is part of the standard library or of an installed package.
func InLibrary(site *report.Site) bool { return InStandardLibrary(site) || packages.matches(site.File) }

// InTestRunner reports whether a site is in the Python code of pytest or its machinery.
func InTestRunner(site *report.Site) bool {
	return site.Kind == report.Python && testRunners.matches(site.File)
}

// RunsTest reports whether a function is on the stack for as long as one test runs.
func RunsTest(function string) bool { return function == "pytest_runtest_protocol" }

// ImportPath drops the directories that lead to the standard library or to installed packages.
func ImportPath(file string) string {
	for _, root := range importRoots {
		at := strings.LastIndex(file, root)
		if at < 0 {
			continue
		}
		if _, module, found := strings.Cut(file[at+len(root)-1:], "/"); found {
			return module
		}
	}
	return file
}

// Where an idle worker of a server or a pool waits for its next job.
var (
	idleSyscalls = pattern{prefixes: []string{"epoll_", "accept"}}
	idleSites    = []struct{ fileSuffix, function string }{
		{"/multiprocessing/queues.py", "get"},
	}
)

// IsIdleSyscall reports whether a system call is one in which a server waits for clients.
func IsIdleSyscall(name string) bool { return idleSyscalls.matches(name) }

// IsIdleSite reports whether a site is where a pool's worker waits for its next job.
func IsIdleSite(site *report.Site) bool {
	for _, idle := range idleSites {
		if site.Function == idle.function && strings.HasSuffix(site.File, idle.fileSuffix) {
			return true
		}
	}
	return false
}
