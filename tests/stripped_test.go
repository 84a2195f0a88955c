package tests

import (
	"debug/elf"
	"fmt"
	"os"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

// isStripped reports whether a module's static functions have no names on this machine, as in Debian's python3
// without python3-dbg. CI installs the debug files, so there it is a failure, and no expectation is lowered.
func isStripped(t testing.TB, module string) bool {
	t.Helper()
	file, err := elf.Open(module)
	testbed.Check(t, err)
	defer func() { _ = file.Close() }()
	if file.Section(".symtab") != nil || file.Section(".gnu_debugdata") != nil {
		return false
	}
	if section := file.Section(".note.gnu.build-id"); section != nil {
		note, err := section.Data()
		testbed.Check(t, err)
		id := note[16:] // after the note's header and "GNU"
		if _, err := os.Stat(fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:])); err == nil {
			return false
		}
	}
	if testbed.Strict() && !inGuest() {
		testbed.Missing(t, "the debug file of "+module)
	}
	return true
}
