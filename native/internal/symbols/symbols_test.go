package symbols

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

func TestReadable(t *testing.T) {
	for symbol, want := range map[string]string{
		"_PyEval_EvalFrameDefault.cold":            "_PyEval_EvalFrameDefault",
		"_PyEval_EvalFrame.lto_priv.3":             "_PyEval_EvalFrame",
		"runtime.main":                             "runtime.main",
		"_ZN6shapes3BoxIiE4openEi.isra.0":          "shapes::Box<int>::open",
		"_ZN3std6thread5sleep17h0123456789abcdefE": "std::thread::sleep",
		"_RNvNtCs1234_4demo6worker3run":            "demo::worker::run",
		"_Znot mangled":                            "_Znot mangled",
	} {
		if got := Readable(symbol); got != want {
			t.Errorf("%s is %q, want %q", symbol, got, want)
		}
	}
}

func TestDebugFileByBuildID(t *testing.T) {
	images := testbed.SmallLibraries(t)
	file, _ := elfmap.Parse(images[0])
	id := hex.EncodeToString(file.BuildID())
	for i, image := range images[:2] {
		candidate := filepath.Join(t.TempDir(), "candidate")
		testbed.Check(t, os.WriteFile(candidate, image, 0o644))
		found, _ := DebugFile(file, "/lib/small.so", func(path string) (*confined.File, error) {
			if path != "/usr/lib/debug/.build-id/"+id[:2]+"/"+id[2:]+".debug" {
				return nil, os.ErrNotExist
			}
			return confined.Local(os.Open(candidate))
		})
		if (found != nil) != (i == 0) {
			t.Errorf("candidate %d: only the file with the same id will do", i)
		}
	}
}

func FuzzReadable(f *testing.F) {
	f.Add("_ZN6shapes3BoxIiE4openEi")
	f.Add("_RNvNtCs1234_4demo6worker3run")
	f.Fuzz(func(t *testing.T, symbol string) {
		if name := Readable(symbol); len(name) > max(len(symbol), 1<<maxDemangledLog2) {
			t.Errorf("%d bytes", len(name))
		}
	})
}

func FuzzCovering(f *testing.F) {
	for _, image := range testbed.SmallLibraries(f) {
		file, _ := elfmap.Parse(image)
		function, _ := file.Dynsym().Find("outer")
		f.Add(image, function.Value+1)
	}
	f.Fuzz(func(t *testing.T, image []byte, addr uint64) {
		file, err := elfmap.Parse(image)
		if err != nil {
			return
		}
		_, _ = DebugFile(file, "/small.so", func(string) (*confined.File, error) { return nil, os.ErrNotExist })
		match := Covering([]elfmap.Table{file.Symtab(), file.Dynsym()}, []uint64{addr}, func(_, _ uint64) bool { return false })[0]
		if match.Name != "" && addr != match.Start && addr-match.Start >= match.End-match.Start {
			t.Errorf("%#x has its neighbour's name: %+v", addr, match)
		}
	})
}

func FuzzMiniDebugInfo(f *testing.F) {
	var packed bytes.Buffer
	writer, _ := xz.WriterConfig{DictCap: 4096}.NewWriter(&packed)
	_, _ = writer.Write(testbed.SmallLibraries(f)[0])
	_ = writer.Close()
	f.Add(packed.Bytes())
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = unpackImage(data) })
}
