package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

const schemaFile = "../docs/schema.json"

func TestRealOutputFitsTheSchema(t *testing.T) {
	t.Parallel()
	python := pythonNamed(t, "debian").Path
	dir := t.TempDir()
	if exec.Command(python, "-c", "import jsonschema").Run() != nil {
		testbed.Missing(t, "python3-jsonschema")
	}
	files, _ := filepath.Glob("../testdata/reports/*.json")
	later, _ := filepath.Glob("../testdata/reports/*/*.json")
	files = append(files, later...)
	if len(files) == 0 {
		t.Fatal("the first release's reports are missing")
	}
	save := func(text string) {
		files = append(files, fmt.Sprint(dir, "/", len(files), ".json"))
		testbed.Check(t, os.WriteFile(files[len(files)-1], []byte(text), 0o644))
	}
	waits, _ := startHang(t, hanging(anyPython(), "every_wait", t.TempDir()))
	save(pystackx(t, "--json", "--tree", "--locals", waits.PID()).success(t))
	for _, args := range []string{"ring Lock 2 1", "full_pipe wait", "exited_owner RLock"} {
		target, _ := startHang(t, hanging(anyPython(), strings.Fields(args)...))
		awaitFinding(t, target.PID())
		save(pystackx(t, "--json", "--all-frames", target.PID()).success(t))
	}
	var account taskAccount
	pid, _ := parkedAndDumped(t, anyPython().Path, "tasks.py", "", "TASKS", &account)
	save(pystackx(t, "--json", "--tasks", pid).success(t))
	save(pystackx(t, "--json", coreOf(t, crashing(t, anyPython(), true, "throw_standard"))).success(t))
	save(runCommand(t, supervised(command("sleep", "86400"), "--json", "--timeout", "0.1")).stderr)
	save(pystackx(t, "triage", "--json", dir).success(t))
	testbed.Run(t, python, append([]string{fixture("validate.py"), schemaFile}, files...)...)

	save(`{"schema": 1, "processes": [{"pid": 1, "warnings": [], "threads": [], "unlisted": 1}]}`)
	refused := runCommand(t, exec.Command(python, fixture("validate.py"), schemaFile, files[len(files)-1]))
	if refused.status == 0 || !strings.Contains(refused.stderr, "ValidationError") {
		t.Errorf("a field that is not in the schema was not refused: %+v", refused)
	}
}
