package supervise

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native/tree"
)

// A real out-of-memory kill would need a limit on the machine's own control groups.
func TestOOMKillerIsNamedOncePerKill(t *testing.T) {
	if _, counts := procfs.OOMKills(newKillLog().counterFile); !counts {
		t.Fatal("this machine's own counter was not found")
	}
	log := killLog{counterFile: filepath.Join(t.TempDir(), "memory.events"), oomKills: 2}
	if err := os.WriteFile(log.counterFile, []byte("oom 9\noom_kill_disable 0\noom_kill 3\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	var notes []string
	for _, parentAsleep := range []bool{false, true, false} {
		log.record(tree.Event{PID: 7, ParentAsleep: parentAsleep}, false, func(text string) { notes = append(notes, text) })
	}
	if len(notes) != 2 || !strings.Contains(notes[0], "OOM killer") || strings.Contains(notes[1], "OOM") || len(log.doubtful) != 1 {
		t.Errorf("%q, %q", notes, log.doubtful)
	}
}
