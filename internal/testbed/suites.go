package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// There are two suites. The full one, "make test-all", is every test on every interpreter. The quick one, "make test",
// is the same tests under "go test -short": they get one interpreter and the tools that the README names, whatever
// else is installed. Only this file skips a test, so that none can be left out of both.

// Quick reports whether this is the quick suite.
func Quick() bool { return testing.Testing() && testing.Short() }

// Strict reports whether a missing interpreter or tool is a failure rather than a skip.
func Strict() bool { return os.Getenv("PYSTACKX_STRICT") != "" && !Quick() }

// FullSuiteOnly leaves the rest of a test out of the quick suite. The reason reads as in "it builds a release".
func FullSuiteOnly(t testing.TB, reason string) {
	t.Helper()
	if Quick() {
		t.Skipf(`left to "make test-all": %s`, reason)
	}
}

// Missing skips a test that this machine cannot run, or fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	FullSuiteOnly(t, "it needs "+what)
	if Strict() {
		t.Fatalf("this test needs %s; see .ci/install", what)
	}
	t.Skipf("needs %s", what)
}

// basicTools come with the packages that the README names, or with any Linux.
const basicTools = `go git make python3 cc gcc c++ g++ as ld dwp nm objcopy objdump readelf strip
	sh bash cat cp diff env getconf grep gzip ln mv rm sed sleep tar touch true`

// leaveOutUnlessBasic keeps the quick suite as short on a machine that has every tool as on one that has few.
func leaveOutUnlessBasic(t testing.TB, tool string) {
	t.Helper()
	if !slices.Contains(strings.Fields(basicTools), tool) {
		FullSuiteOnly(t, "it needs "+tool)
	}
}

// Tool returns the path of a program that the test needs.
func Tool(t testing.TB, name string) string {
	t.Helper()
	leaveOutUnlessBasic(t, name)
	for _, candidate := range []string{filepath.Join(CacheDir(), "tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name)
	return ""
}

// Program returns the path of a program in one of the further environments that scripts/install-pythons makes.
func Program(t testing.TB, environment, name string) string {
	t.Helper()
	FullSuiteOnly(t, "it needs the environment "+environment)
	path := filepath.Join(InstallDir(), environment, "bin", name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, path)
	}
	return path
}
