package live

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// The other causes are tested for real. Yama needs a kernel that has it, and a setting for the whole machine.
func TestRefusalUnderYama(t *testing.T) {
	user := procfs.Status{UIDs: [4]int{1000, 1000, 1000, 1000}}
	for scope, phrase := range map[int]string{1: "ptrace_scope is 1", 2: "ptrace_scope is 2", 3: "until the next boot", 0: "SELinux"} {
		c := circumstances{self: user, target: user, dumpable: true, yamaScope: scope}
		if cause := c.cause(unix.EPERM); !strings.Contains(cause, phrase) {
			t.Errorf("scope %d: %s", scope, cause)
		}
	}
}
