package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A test that skipped by itself could be left out of both suites, and CI would not notice.
func TestNoTestSkipsByItself(t *testing.T) {
	skipping := regexp.MustCompile(`\b[tbf]b?\.Skip(f|Now)?\(|testing\.Short\(`)
	// These are the files for this architecture. TestARM64 counts what its guest skips.
	const files = `{{range .TestGoFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{println .}}{{end}}`
	checked := 0
	for line := range strings.Lines(Run(t, "go", "list", "-find", "-f", files, "../../...")) {
		path := strings.TrimSpace(line)
		if path == "" || strings.HasSuffix(path, "_arm64_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		Check(t, err)
		if call := skipping.Find(source); call != nil {
			t.Errorf("%s calls %s...); use testbed.Missing or testbed.FullSuiteOnly", path, call)
		}
		checked++
	}
	if checked == 0 {
		t.Error("no test file was found")
	}
}

func TestWhichSuiteRunsATest(t *testing.T) {
	// The cache holds a tool and an environment, as on a machine that has everything.
	cache := t.TempDir()
	for _, path := range []string{"tools/bin/installed-tool", "pythons/installed/bin/python"} {
		Check(t, os.MkdirAll(filepath.Dir(filepath.Join(cache, path)), 0o755))
		Check(t, os.WriteFile(filepath.Join(cache, path), nil, 0o755))
	}
	needs := map[string]func(*testing.T){
		"basic tool":          func(t *testing.T) { Tool(t, "sh") },
		"installed tool":      func(t *testing.T) { Tool(t, "installed-tool") },
		"tool on PATH":        func(t *testing.T) { Run(t, "uname") },
		"environment":         func(t *testing.T) { Program(t, "installed", "python") },
		"time":                func(t *testing.T) { FullSuiteOnly(t, "it is slow") },
		"missing tool":        func(t *testing.T) { Tool(t, "missing-tool") },
		"missing environment": func(t *testing.T) { Program(t, "missing", "python") },
	}
	// The test runs itself again for each outcome.
	if need := os.Getenv("TESTBED_NEED"); need != "" {
		needs[need](t)
		return
	}
	outcome := func(need, flag, strict string) string {
		command := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", flag)
		command.Env = append(os.Environ(), "TESTBED_NEED="+need, "PYSTACKX_CACHE="+cache, "PYSTACKX_STRICT="+strict)
		printed, _ := command.Output()
		_, verdict, _ := strings.Cut(string(printed), "--- ")
		verdict, _, _ = strings.Cut(verdict, ":")
		return verdict
	}
	for _, c := range []struct{ need, quick, full, strict string }{
		{"basic tool", "PASS", "PASS", "PASS"},
		{"installed tool", "SKIP", "PASS", "PASS"},
		{"tool on PATH", "SKIP", "PASS", "PASS"},
		{"environment", "SKIP", "PASS", "PASS"},
		{"time", "SKIP", "PASS", "PASS"},
		{"missing tool", "SKIP", "SKIP", "FAIL"},
		{"missing environment", "SKIP", "SKIP", "FAIL"},
	} {
		quick := outcome(c.need, "-test.short", "1")
		full := outcome(c.need, "-test.short=false", "")
		strict := outcome(c.need, "-test.short=false", "1")
		if quick != c.quick || full != c.full || strict != c.strict {
			t.Errorf("quick %s, full %s, strict %s; want %+v", quick, full, strict, c)
		}
	}
}
