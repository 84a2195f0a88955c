package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestSavedReportIsNamedLater(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, dir, "mkdir -p whole/deep other; cp "+variablesLibrary(t)+" whole/deep/v.so; cp "+causesLibrary(t)+" other/v.so; strip -o v.so whole/deep/v.so")
	whole := crashOf(t, causing(anyPython(), dir+"/whole/deep/v.so", "call", "visit", "1")).Crash
	runCommand(t, supervised(underShell(`exec "$@"`, causing(anyPython(), dir+"/v.so", "call", "visit", "1")), "--out", dir+"/out"))
	saved, _ := filepath.Glob(dir + "/out/*.json")
	stripped := dump(t, "show", saved[0]).Crash
	shell(t, dir, "rm v.so")
	if stripped.Frame.Function != "" || !strings.HasSuffix(stripped.Title, " in v+"+stripped.Frame.FunctionOffset.String()) {
		t.Errorf("%s, in %+v", stripped.Title, stripped.Frame.Site)
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, dir+"/whole/deep/v.so") // also for the wrong ids, which must be refused
	}))
	defer server.Close()
	for _, flag := range []string{"--lib-path=" + dir + "/whole", "--debuginfod=" + server.URL} {
		c := exec.Command(binary, "show", "--json", flag, saved[0])
		c.Env = []string{"DEBUGINFOD_CACHE_PATH=" + t.TempDir()}
		shown := runCommand(t, c)
		shown.stderr = ""
		named := shown.process(t).Crash
		if f := named.Frame; named.Signature != whole.Signature || named.PreviousSignature != stripped.Signature ||
			f.Function != "store" || f.Line != whole.Frame.Line {
			t.Errorf("%s: %+v", flag, named)
		}
	}

	r := pystackx(t, "show", "--lib-path", dir+"/missing:"+dir+"/other", saved[0])
	mustContain(t, r.stderr+r.stdout, "warning: cannot use the library path .*missing", "other/v.so is another build", stripped.Signature)

	testbed.Check(t, os.WriteFile(dir+"/known", []byte(stripped.Signature+"\n"), 0o644))
	r = pystackx(t, "triage", "--known", dir+"/known", "--lib-path", dir+"/whole", dir+"/out")
	mustContain(t, r.stderr, fmt.Sprintf("replace %s with: %s  # null pointer", stripped.Signature, whole.Signature))
	if r.status != 0 {
		t.Error(r.status, r.stdout)
	}
}

// These were printed by the first release.
func TestReleasedSignatures(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"null_read":        "128ed92c65c5",
		"null_in_libc":     "551c380b0dad",
		"null_call":        "d1f316a39250",
		"ping":             "6deabd483a13",
		"past_end_of_file": "9eb0633d2791",
		"first_abort":      "3c693578e486",
		"python_abort":     "086cfb653805",
		"failed_assert":    "3520382f5676",
		"double_free":      "6736b03dd63b",
		"fatal":            "4db29244e295",
		"throw_standard":   "62b07216c5db",
		"kill_self":        "d6f92311194c",
		"on_c_thread":      "128ed92c65c5",
	} {
		if crash := crashOf(t, crashing(t, anyPython(), false, name)).Crash; crash.Signature != want || crash.PreviousSignature != "" {
			t.Errorf("%s has the signature %s, and had %s", name, crash.Signature, want)
		}
	}
	const merged = "d92d12874613" // for every caller of a helper that throws
	dir, _ := corpusPart{
		tools: []string{"c++"}, build: "c++ -O0 -g -shared -fPIC -o subject.so $SOURCES/bugs.cc", titles: map[string]string{"bad_shape": "", "bad_dtype": ""},
	}.provoke(t, 0, "")
	testbed.Check(t, os.WriteFile(dir+"/known", []byte(merged), 0o644))
	r := pystackx(t, "triage", "--known", dir+"/known", dir+"/out")
	// Neither bug may pass for the other's old entry.
	if r.status != 1 || strings.Count(r.stdout, "(new)") != 2 {
		t.Error(r.status, r.stderr)
	}
}

func TestSummariesShowEachBugOnce(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	script := `for i in 0 1 2 3 4 5 6 7 8 9; do for bug in null_read first_abort second_abort failed_assert double_free; do
		PYTEST_CURRENT_TEST="test_$bug.py::test[$((i / 2))] (call)" "$@" $bug $i test_one --token=hunter2 --password hunter2 redis://:hunter2@db/0; done; done; :`
	r := runCommand(t, supervised(underShell(script, crashing(t, anyPython(), false)), "--out", out))
	page := readFile(t, out+"/report.html")
	markdown := readFile(t, out+"/report.md")
	if strings.Count(page, "<section") != 5 || strings.Count(page, "<tr><td>10</td>") != 5 ||
		strings.Count(markdown, "\n## ") != 5 || strings.Count(markdown, "\n| 10 | Crash: ") != 5 || !strings.HasPrefix(markdown, "| Count") {
		t.Errorf("%.3000s", markdown)
	}
	names := map[string]bool{}
	for line := range strings.Lines(readFile(t, out+"/junit.xml")) {
		if strings.Contains(line, "<testcase") {
			name, _, _ := strings.Cut(line, " file=")
			names[name] = true
		}
	}
	if len(names) != 50 {
		t.Errorf("%d names for 50 cases", len(names))
	}
	if leaked := runCommand(t, exec.Command("grep", "-rl", "hunter2", out)).stdout; leaked != "" || strings.Contains(r.stderr, "hunter2") {
		t.Error("the password is in", leaked, "or was printed")
	}
}
