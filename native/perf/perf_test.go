package perf

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/native"
)

func TestRecordsSurviveTheEndOfTheRing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head := 8 * rapid.Uint64().Draw(t, "start")
		tail := head
		r := &ring{head: &head, tail: &tail, data: make([]byte, 256)}
		var want [][]byte
		for _, words := range rapid.SliceOfN(rapid.IntRange(0, 7), 1, 4).Draw(t, "sizes") {
			body := rapid.SliceOfN(rapid.Byte(), 8*words, 8*words).Draw(t, "body")
			for _, b := range append([]byte{9, 0, 0, 0, 0, 0, byte(8 + len(body)), 0}, body...) {
				r.data[head%256] = b
				head++
			}
			want = append(want, body)
		}
		r.drain(func(kind uint32, body []byte) {
			if kind != 9 || !bytes.Equal(body, want[0]) {
				t.Errorf("%d %x, want %x", kind, body, want[0])
			}
			want = want[1:]
		})
		if len(want) > 0 || tail != head {
			t.Errorf("%d records are left", len(want))
		}
	})
}

func sampleOf(abi uint64, registers int) []byte {
	words := []uint64{2<<32 | 1, abi}
	for i := range registers {
		words = append(words, uint64(100+i))
	}
	body, _ := binary.Append(nil, binary.LittleEndian, append(words, 16, 0xaa, 0xbb, 8))
	return body
}

// The numbers are from the kernel's asm/perf_regs.h and the two psABIs.
func TestRegistersGetTheirDWARFNumbers(t *testing.T) {
	for arch, c := range map[string]struct {
		mask    uint64
		count   int
		byDWARF map[int]native.Addr
		sp      native.Addr
	}{
		"amd64": {0xff01ff, 17, map[int]native.Addr{0: 100, 3: 101, 2: 102, 1: 103, 6: 106, 16: 108, 8: 109, 15: 116}, 107},
		"arm64": {1<<33 - 1, 33, map[int]native.Addr{0: 100, 29: 129, 30: 130, 32: 132}, 131},
	} {
		s, ok := registersOf(arch).parse(sampleOf(unix.PERF_SAMPLE_REGS_ABI_64, c.count))
		for number, want := range c.byDWARF {
			if got, _ := s.Regs.Get(number); got != want {
				t.Errorf("%s: register %d is %d, want %d", arch, number, got, want)
			}
		}
		first, _ := native.ReadPointer(&s, c.sp)
		if _, err := native.ReadPointer(&s, c.sp+8); !ok || s.PID != 1 || s.TID != 2 || first != 0xaa || err == nil || registersOf(arch).mask() != c.mask {
			t.Errorf("%s: %+v", arch, s)
		}
		if _, ok := registersOf(arch).parse(sampleOf(unix.PERF_SAMPLE_REGS_ABI_32, c.count)); ok {
			t.Error("32-bit registers were accepted")
		}
	}
}

func TestRefusalsNameTheSetting(t *testing.T) {
	for want, got := range map[string]string{
		"perf_event_paranoid is 3; set it": cause(unix.EACCES, "3", true), "seccomp": cause(unix.EPERM, "2", true),
		"CONFIG_PERF_EVENTS": cause(unix.ENOSYS, "", false), "perf_event_mlock_kb": cause(errLockedMemory, "2", false), "ulimit -n": cause(unix.EMFILE, "2", false),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func FuzzRing(f *testing.F) {
	body := sampleOf(unix.PERF_SAMPLE_REGS_ABI_64, 17)
	f.Add(append([]byte{9, 0, 0, 0, 0, 0, byte(8 + len(body)), 0}, body...), uint64(0))
	f.Fuzz(func(t *testing.T, data []byte, tail uint64) {
		head := tail + uint64(len(data))
		(&ring{head: &head, tail: &tail, data: data}).drain(func(kind uint32, body []byte) {
			if s, ok := registersOf("amd64").parse(body); ok && s.copied.Size() > uint64(len(body)) || lostIn(kind, body) < 0 {
				t.Error(s.copied)
			}
		})
	})
}
