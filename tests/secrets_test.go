package tests

import (
	"compress/gzip"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	library "github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/testbed"
)

// secretMark is in each secret that these tests plant, and nowhere else.
const secretMark = "madeup"

// keepingSecrets runs the fixture with secrets that only its environment, or only their shape, gives away.
func keepingSecrets(t *testing.T, ending string) *exec.Cmd {
	c := command(anyPython().Path, fixture("keeps_secrets.py"), ending, "madeup01fromenv", "--password", "madeup02", t.Name())
	c.Env = append(c.Env, "API_TOKEN=madeup01fromenv", "DATABASE_URL=postgres://shop:madeup03@db/shop", "TOKENIZERS_PARALLELISM=false")
	return c
}

func mustBeMasked(t *testing.T, what, text string) {
	t.Helper()
	if at := strings.Index(text, secretMark); at >= 0 {
		t.Errorf("%s shows a secret: %.200s", what, text[max(at-100, 0):])
	} else if !strings.Contains(text, "***") && !strings.Contains(text, `\*\*\*`) {
		t.Errorf("%s has no mask: %.2000s", what, text)
	}
}

// mustMaskByDefault also shows that there was something to mask.
func mustMaskByDefault(t *testing.T, program string, args ...string) {
	t.Helper()
	output := func(args []string) string {
		c := exec.Command(binary, args...)
		c.Args[0] = program
		r := runCommand(t, c)
		return r.stdout + r.stderr
	}
	mustBeMasked(t, strings.Join(args, " "), output(args))
	if shown := output(slices.Insert(slices.Clone(args), 1, "--redact=false")); !strings.Contains(shown, secretMark) {
		t.Errorf("%s shows no secret with --redact=false: %.2000s", args, shown)
	}
}

func startKeepingSecrets(t *testing.T) string {
	needAnyProcess(t)
	target := testbed.Start(t, keepingSecrets(t, "wait"))
	target.Expect("READY", nil)
	return words([]any{target.PID()})[0]
}

func TestDumpsMaskSecrets(t *testing.T) {
	t.Parallel()
	pid := startKeepingSecrets(t)
	for _, flag := range []string{"--brief", "--json", "--format=markdown", "--format=html"} {
		mustMaskByDefault(t, "pystackx", flag, "--locals", pid)
	}
	mustMaskByDefault(t, "py-spy", "dump", "--locals", "--pid", pid)
	mustMaskByDefault(t, "pystackx", "top", "--idle", "-d", "100ms", pid)
	mustContain(t, pystackx(t, "--locals", "--all-frames", pid).success(t),
		`api_key = \*\*\*`, `first = '\*\*\*'`, `late = '\*\*\*'`, `postgres://shop:\*\*\*@db/shop`, "count = 1234", "parallel = 'false'",
		`job-\*\*\*`, `api_key="\*\*\*"`)
	mustBeMasked(t, "a value that was cut short", pystackx(t, "--locals-length", "7", pid).success(t))

	saved := t.TempDir() + "/saved.json"
	testbed.Check(t, os.WriteFile(saved, []byte(pystackx(t, "--json", "--redact=false", pid).success(t)), 0o644))
	for _, name := range []string{"show", "merge"} {
		mustContain(t, pystackx(t, name, "--json", saved).success(t), `"--password",\s*"\*\*\*"`)
		mustContain(t, pystackx(t, name, "--json", "--redact=false", saved).success(t), "madeup02")
	}
}

func TestLibraryMasksSecrets(t *testing.T) {
	needAnyProcess(t)
	c := keepingSecrets(t, "wait")
	testbed.Start(t, c).Expect("READY", nil)
	for _, show := range []bool{false, true} {
		r, err := library.Dump(context.Background(), c.Process.Pid, library.Options{ShowSecrets: show, PythonOnly: true})
		testbed.Check(t, err)
		if line := strings.Join(r.Processes[0].Command, " "); strings.Contains(line, secretMark) != show {
			t.Errorf("with ShowSecrets %v: %s", show, line)
		}
	}
}

// A node alone can mask what only the environment gives away, so this also shows that such a secret is never sent.
func TestSearchesMaskSecrets(t *testing.T) {
	t.Parallel()
	needRoot(t)
	const script = `mkfifo ready input; "$@" <>input >ready & read line <ready
		for redact in true false; do
			$0 ps --redact=$redact >ps.$redact
			$0 ps --redact=$redact --json >json.$redact
			$0 --all --redact=$redact >all.$redact
			$0 cluster --redact=$redact --all --locals --program $0 -- env >cluster.$redact
		done`
	target := keepingSecrets(t, "wait")
	c := exec.Command("unshare", append([]string{"--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec", script, binary}, target.Args...)...)
	c.Env = target.Env
	c.Dir = t.TempDir()
	runCommand(t, c).success(t)
	for _, name := range []string{"ps", "json", "all", "cluster"} {
		mustBeMasked(t, name, readFile(t, filepath.Join(c.Dir, name+".true")))
		mustContain(t, readFile(t, filepath.Join(c.Dir, name+".false")), "madeup01fromenv")
	}
}

func TestProfilesMaskSecrets(t *testing.T) {
	t.Parallel()
	pid := startKeepingSecrets(t)
	dir := t.TempDir()
	args := []any{"record", "--idle", "--tree", "--threads", "-d", "50ms", pid}
	names := []string{"p.html", "p.svg", "p.folded", "p.speedscope.json", "p.trace.json", "p.pb.gz"}
	for _, name := range names {
		args = append(args, "-o", filepath.Join(dir, name))
	}
	pystackx(t, args...)
	for _, name := range names {
		text := readFile(t, filepath.Join(dir, name))
		if packed, err := gzip.NewReader(strings.NewReader(text)); err == nil {
			unpacked, _ := io.ReadAll(packed)
			text = string(unpacked)
		}
		mustBeMasked(t, name, text)
	}
	pystackx(t, append(args, "--redact=false")...)
	mustContain(t, readFile(t, dir+"/p.folded"), "job-madeup04setlate")
}

func TestRunMasksSecrets(t *testing.T) {
	t.Parallel()
	masked := t.TempDir()
	shown := t.TempDir()
	crashing := underShell(`"$@"; :`, keepingSecrets(t, "abort"))
	mustBeMasked(t, "run", runCommand(t, supervised(crashing, "--locals", "--out", masked)).stderr)
	files, _ := filepath.Glob(masked + "/*")
	for _, file := range files {
		mustBeMasked(t, file, readFile(t, file))
	}
	if len(files) != 4 {
		t.Fatal(files)
	}
	mustContain(t, runCommand(t, supervised(crashing, "--redact=false", "--out", shown)).stderr, "madeup04setlate")
	mustContain(t, readFile(t, shown+"/report.md"), "madeup02")
	want := savedReports(t, shown)[0].Processes[0].Crash.Signature
	if got := savedReports(t, masked)[0].Processes[0].Crash.Signature; got != want {
		t.Errorf("masking has changed the signature from %s to %s", want, got)
	}
	mustContain(t, pystackx(t, "triage", "--helper", "none", masked).success(t), want)
	mustContain(t, pystackx(t, "triage", "--redact=false", shown).success(t), want)
}

func TestMessagesMaskSecrets(t *testing.T) {
	t.Parallel()
	mustMaskByDefault(t, "pystackx", "run", "--", "sh", "-c", "kill -9 $$", "--password=a madeup05", "--token", "b madeup06")
	mustMaskByDefault(t, "pystackx", "run", "--", "psql postgres://me:madeup07@db")
	mustBeMasked(t, "record", pystackx(t, "record", "--", "mysql -pmadeup08").stderr)
	mustBeMasked(t, "cluster", pystackx(t, "cluster", "--", "sh", "-c", `echo "$1 is refused"`, "--token", "madeup09").stderr)
}

func TestCoreMasksSecrets(t *testing.T) {
	t.Parallel()
	mustMaskByDefault(t, "pystackx", "core", "--locals", "--json", coreOf(t, keepingSecrets(t, "abort")))
}
