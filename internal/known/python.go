package known

import (
	"path"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Paths of Python source files.
var (
	// installations is for a report that does not say where the standard library is.
	installations = Lazy(`/lib(64)?/python\d(\.\d+t?)?/`)
	packages      = pattern{substrings: []string{"-packages/"}}
	generated     = pattern{substrings: []string{" generated ", "decorator-gen", "makefun-gen"}}
	frozen        = pattern{prefixes: []string{"<frozen "}}
	testRunners   = pattern{
		substrings: []string{"/_pytest/", "/pluggy/", "-packages/pytest/", "-packages/xdist/", "-packages/execnet/"},
		suffixes:   []string{"/bin/pytest"},
	}
	importRoots = []string{"/site-packages/", "/dist-packages/"}
)

// OriginOf says whose a file is. standardLibrary is the interpreter's folder of modules, or empty if that is not known.
func OriginOf(file, standardLibrary string) report.Origin {
	isGenerated := strings.HasPrefix(file, "<") && generated.matches(file)
	switch {
	case packages.matches(file), isGenerated:
		return report.FromPackage
	case isStandardFile(file, standardLibrary):
		return report.FromStandardLibrary
	}
	return report.FromProject
}

func isStandardFile(file, standardLibrary string) bool {
	if frozen.matches(file) {
		return true
	}
	if standardLibrary != "" && strings.HasPrefix(file, standardLibrary+"/") {
		return true
	}
	// Python 2's virtualenv has a part of the standard library in each of two places.
	mayBeElsewhere := standardLibrary == "" || strings.HasSuffix(standardLibrary, "/python2.7")
	return mayBeElsewhere && installations().MatchString(file)
}

func originOf(site *report.Site) report.Origin {
	if site.Origin != "" {
		return site.Origin
	}
	return OriginOf(site.File, "")
}

// IsOwn reports whether a site is in the program's own Python code. It goes by Site.Origin, to which the project's
// rules have been applied. A launcher and a test runner only start the program, wherever their files lie.
func IsOwn(site *report.Site) bool {
	if site.Kind != report.Python || originOf(site) != report.FromProject {
		return false
	}
	return !IsLauncher(site) && !InTestRunner(site)
}

// InStandardLibrary reports whether a site's file is part of Python's standard library.
func InStandardLibrary(site *report.Site) bool { return originOf(site) == report.FromStandardLibrary }

// InLibrary reports whether a site's file is part of the standard library or of an installed package.
func InLibrary(site *report.Site) bool { return originOf(site) != report.FromProject }

// IsLauncher reports whether a site is the script that an installer has written to start a package's command.
func IsLauncher(site *report.Site) bool {
	if site.Function != "<module>" {
		return false
	}
	isCommand := path.Base(path.Dir(site.File)) == "bin" && path.Ext(site.File) != ".py"
	return isCommand || site.File == "<string>"
}

// SplitAtPackages returns the folder of installed packages that a file is in, and its path inside that.
func SplitAtPackages(file string) (dir, inside string, found bool) {
	for _, root := range importRoots {
		if at := strings.LastIndex(file, root); at >= 0 {
			return file[:at+len(root)-1], file[at+len(root):], true
		}
	}
	return "", "", false
}

// InTestRunner reports whether a site is in the Python code of pytest or its machinery.
func InTestRunner(site *report.Site) bool {
	return site.Kind == report.Python && testRunners.matches(site.File)
}

// RunsTest reports whether a function is on the stack for as long as one of pytest's tests runs.
func RunsTest(function string) bool { return function == "pytest_runtest_protocol" }

// RunsTestCase reports whether a function runs one of unittest's tests. The function's "self" is the test.
func RunsTestCase(file, function string) bool {
	return function == "run" && strings.HasSuffix(file, "/unittest/case.py")
}

// ImportPath drops the directories that lead to the standard library or to installed packages.
func ImportPath(file string) string {
	if _, inside, found := SplitAtPackages(file); found {
		return inside
	}
	if at := installations().FindStringIndex(file); at != nil {
		return file[at[1]:]
	}
	return file
}

// LocalName drops the functions that a qualified name is nested in.
func LocalName(qualname string) string {
	const mark = "<locals>."
	if at := strings.LastIndex(qualname, mark); at >= 0 {
		return qualname[at+len(mark):]
	}
	return qualname
}
