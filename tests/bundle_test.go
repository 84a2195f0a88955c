package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

// A bundle is a folder with a core, the files that it had mapped and the fixture's own record, for a machine of the other architecture.

func writeBundle(t *testing.T, dir string) {
	target, want := park(t, dumpingCore(t, scenario(pythonNamed(t, "debian"), "c_signal_handler")))
	shell(t, "/", fmt.Sprintf(`for file in $(grep -o ' /.*' /proc/%d/maps | sort -u); do mkdir -p %[2]s/root${file%%/*}; cp $file %[2]s/root$file; done`, want.PID, dir))
	testbed.Check(t, syscall.Tgkill(want.PID, want.TID, syscall.SIGQUIT))
	_ = target.Wait()
	testbed.Run(t, "mv", coreIn(t, target.Dir), dir+"/core")
	record, err := json.Marshal(want)
	testbed.Check(t, err)
	testbed.Check(t, os.WriteFile(dir+"/truth.json", record, 0o644))
}

func checkBundle(t *testing.T, dir string) {
	want := &truth{}
	testbed.Check(t, json.Unmarshal([]byte(readFile(t, dir+"/truth.json")), want))
	process := dump(t, "core", "--sysroot", dir+"/root", dir+"/core")
	checkShows(t, want.check(t, process, leeway{}), "call_in_handler", "call_pending", "park")
	if len(process.Warnings) > 0 || process.Crash.Signal != "SIGQUIT" {
		t.Errorf("%+v %q", process.Crash, process.Warnings)
	}
}
