package live

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

func TestParseMapping(t *testing.T) {
	got, ok := parseMapping(`7f00-8f00 r-xp 00002000 fe:01 77    /opt/my app\012/lib.so (deleted)`)
	want := native.Mapping{Range: native.Range{Start: 0x7f00, End: 0x8f00}, Path: "/opt/my app\n/lib.so", Offset: 0x2000, Device: unix.Mkdev(0xfe, 1), Inode: 77, Exec: true, Stale: true}
	if got != want || !ok {
		t.Errorf("%+v", got)
	}
}

func TestNameCannotForgeStatFields(t *testing.T) {
	got, err := parseStat("7 (a) Z 1 (b) S 42" + strings.Repeat(" 0", 48))
	if err != nil || got.name != "a) Z 1 (b" || got.state != 'S' || got.parent != 42 {
		t.Errorf("%+v, %v", got, err)
	}
}

// The other causes are tested for real. Yama needs a kernel that has it, and a setting for the whole machine.
func TestRefusalUnderYama(t *testing.T) {
	user := status{uids: [4]int{1000, 1000, 1000, 1000}}
	for scope, phrase := range map[int]string{1: "ptrace_scope is 1", 2: "ptrace_scope is 2", 3: "until the next boot", 0: "SELinux"} {
		c := circumstances{self: user, target: user, dumpable: true, yamaScope: scope}
		if cause := c.cause(unix.EPERM); !strings.Contains(cause, phrase) {
			t.Errorf("scope %d: %s", scope, cause)
		}
	}
}

func FuzzProcFiles(f *testing.F) {
	for _, name := range []string{"maps", "stat", "status", "syscall"} {
		data, _ := os.ReadFile("/proc/self/" + name)
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseStat(text)
		parseStatus(text)
		parseSyscall([]byte(text))
		var end native.Addr
		for _, m := range parseMaps(text) {
			if m.Start < end || m.End <= m.Start {
				t.Fatal("mappings overlap")
			}
			end = m.End
		}
	})
}
