package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/offsets"
	"github.com/pystackx/pystackx/report"
)

// overwrite writes a word into a parked fixture.
func overwrite(t *testing.T, pid int, addr, value uint64) {
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_WRONLY, 0)
	testbed.Check(t, err)
	defer func() { _ = memory.Close() }()
	word := make([]byte, 8)
	for i := range word {
		word[i] = byte(value >> (8 * i))
	}
	_, err = memory.WriteAt(word, int64(addr))
	testbed.Check(t, err)
}

// addresses are those of a fixture's own objects.
type addresses struct{ Thread, Frame, Name, Lines uint64 }

func TestDamagedInterpreter(t *testing.T) {
	t.Parallel()
	python := pythonNamed(t, "3.9")
	layout, err := offsets.For(offsets.Version{Major: 3, Minor: 9})
	testbed.Check(t, err)
	at := func(base uint64, offset int) uint64 { return base + uint64(offset) }
	for name, c := range map[string]struct {
		damage  func(a addresses) (addr, value uint64)
		warning string
		frames  []string
	}{
		"cyclic frames":     {func(a addresses) (uint64, uint64) { return at(a.Frame, layout.Frame.Previous), a.Frame }, "cyclic", []string{"exposed", "leaf"}},
		"wild frame link":   {func(a addresses) (uint64, uint64) { return at(a.Frame, layout.Frame.Previous), 0x4141414141414140 }, "no memory can be read", []string{"exposed", "leaf"}},
		"absurd name":       {func(a addresses) (uint64, uint64) { return at(a.Name, layout.Str.Length), 1 << 60 }, "limit", []string{"leaf"}},
		"absurd line table": {func(a addresses) (uint64, uint64) { return at(a.Lines, layout.Object.Size), 1 << 40 }, "limit", []string{"leaf"}},
		"cyclic threads":    {func(a addresses) (uint64, uint64) { return at(a.Thread, layout.Thread.Next), a.Thread }, "cyclic", []string{"<module>", "exposed", "leaf"}},
	} {
		t.Run(name, func(t *testing.T) {
			target := testbed.Start(t, scenario(python, "exposed"))
			var own addresses
			target.Expect("ADDRESSES", &own)
			want := awaitParked(t, target)
			addr, value := c.damage(own)
			overwrite(t, want.PID, addr, value)
			process := dump(t, want.PID)
			thread := process.Threads[0]
			want.checkC(t, thread, leeway{})
			got := ofKind(thread, report.Python)
			if !slices.Equal(functions(got), c.frames) || !strings.Contains(fmt.Sprint(process.Warnings), c.warning) || (thread.Unsure == "") != (len(got) == 3) {
				t.Fatalf("warnings %q, unsure %q: %s", process.Warnings, thread.Unsure, describe(thread))
			}
			if last := want.Python[len(want.Python)-1]; uint64(got[len(got)-1].CFA) != last.CFA || thread.StackBase != want.base() {
				t.Error("wrong addresses:", describe(thread))
			}
		})
	}
}

// The loader does not read the parts that are damaged here, so the fixture runs as usual.
func TestDamagedLibrary(t *testing.T) {
	t.Parallel()
	image, err := os.ReadFile(truthLibrary)
	testbed.Check(t, err)
	for _, section := range []string{".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges", ".symtab", ".shstrtab", ".eh_frame", ".eh_frame_hdr"} {
		t.Run(section, func(t *testing.T) {
			t.Parallel()
			library := filepath.Join(t.TempDir(), "truth.so")
			testbed.Check(t, os.WriteFile(library, image, 0o644))
			c := scenario(anyPython(), "callback")
			c.Env = append(c.Env, "TRUTH="+library)
			_, want := park(t, c)
			offset, size := sectionExtent(t, library, section)
			file, err := os.OpenFile(library, os.O_WRONLY, 0)
			testbed.Check(t, err)
			defer func() { _ = file.Close() }()
			random := rand.New(rand.NewPCG(3, uint64(size)))
			for range 12 {
				for range 1 + size/100 {
					_, err := file.WriteAt([]byte{byte(random.Uint32())}, offset+random.Int64N(size))
					testbed.Check(t, err)
				}
				process := dump(t, want.PID)
				// Damaged unwind rules may cost frames, but a Python frame is never lost or given a wrong address.
				got := ofKind(process.Threads[0], report.Python)
				same := slices.EqualFunc(got, want.Python, func(f report.Frame, w pythonFrame) bool {
					return f.Function == w.Function && (f.CFA == 0 || w.CFA == 0 || uint64(f.CFA) == w.CFA)
				})
				if !same || strings.Contains(fmt.Sprint(process.Warnings), "internal error") {
					t.Fatal(process.Warnings, describe(process.Threads[0]))
				}
			}
		})
	}
}

func TestSourceFilesAreOpenedWithCare(t *testing.T) {
	t.Parallel()
	needRoot(t)
	python := pythonNamed(t, "debian")
	dir := openDir(t)
	shell(t, dir, `echo 'root only' > secret; chmod 600 secret; ln -s secret link; mkfifo -m 666 fifo
		mkdir -m 700 private; echo 'root only' > private/open; echo 'anyone' > public`)
	for name, expected := range map[string]string{
		"secret": "", "link": "", "private/open": "", "fifo": "", "/dev/zero": "", "/proc/self/status": "", "/": "",
		"public": "anyone", dir + "/public": "anyone",
	} {
		c := scenario(python, "claiming_file", name)
		c.Dir = dir
		_, want := park(t, unprivileged(c))
		frames := ofKind(want.check(t, dump(t, want.PID), leeway{}), report.Python)
		if last := frames[len(frames)-1]; last.File != name || last.Source != expected {
			t.Errorf("the source of %s is %q, want %q", last.File, last.Source, expected)
		}
	}
}

func TestChangedSourceIsFlagged(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "script.py")
	testbed.Check(t, os.WriteFile(script, []byte("from record import truth\ntruth.park()\n"), 0o644))
	_, want := park(t, command(anyPython().Path, script))
	for _, changed := range []bool{false, true} {
		if frame := ofKind(dump(t, want.PID).Threads[0], report.Python)[0]; frame.SourceChanged != changed || frame.Source != "truth.park()" {
			t.Errorf("source %q, changed %v", frame.Source, frame.SourceChanged)
		}
		testbed.Run(t, "touch", "-d", "+1 minute", script)
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	t.Parallel()
	const hostile = "a\x1b[2J\x07\u009b\u202e\r\nb"
	c := scenario(anyPython(), "hostile_names", hostile)
	c.Env = append(c.Env, "PYTHONUTF8=1")
	_, want := park(t, c)
	testbed.AwaitSyscall(t, want.TID, inPause)
	for _, flag := range []string{"--format=text", "--all-frames", "--json"} {
		if text := pystackx(t, flag, want.PID).success(t); strings.ContainsAny(text, "\x1b\x07\u009b\u202e\r") || strings.Contains(text, "\nb") {
			t.Errorf("%s printed %q", flag, text)
		}
	}
	if thread := want.check(t, dump(t, want.PID), leeway{}); thread.Name != hostile {
		t.Errorf("JSON has the name as %q", thread.Name)
	}
}
