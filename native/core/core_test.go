package core

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/unpack"
)

func encode(parts ...any) (data []byte) {
	for _, part := range parts {
		data, _ = binary.Append(data, binary.LittleEndian, part)
	}
	return data
}

func note(kind uint32, parts ...any) []byte {
	body := encode(parts...)
	return encode(uint32(5), uint32(len(body)), kind, []byte("CORE\x00\x00\x00\x00"), body, make([]byte, -len(body)&3))
}

// tinyCore has one thread, one file and a stack of one page. The tests of real cores are in tests/.
func tinyCore() []byte {
	const stackAt = 0x7000_0000
	status := [42]uint64{1: 11 << 32, 4: 7, 14 + 16: 0x1010, 14 + 19: stackAt}
	notes := encode(note(noteStatus, status), note(noteSignal, []uint32{11, 0, 1, 0, 0x18, 0}),
		note(noteAuxiliary, []uint64{auxProgramHeaders, 0x1040, auxRandom, stackAt + 200}),
		note(noteFiles, []uint64{1, pageSize, 0x1000, 0x2000, 0}, []byte("/absent\x00")))
	stack := [512]uint64{8: 1, 9: stackAt + 208, 12: auxProgramHeaders, 13: 0x1040, 26: 'p'}
	const notesAt = headerSize + 2*segmentSize
	return encode(
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_CORE), Machine: uint16(elf.EM_X86_64), Phoff: headerSize, Phnum: 2},
		elf.Prog64{Type: uint32(elf.PT_NOTE), Off: notesAt, Filesz: uint64(len(notes))},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: 6, Off: notesAt + uint64(len(notes)), Vaddr: stackAt, Filesz: pageSize, Memsz: pageSize},
		notes, stack)
}

// parseImage finds files only in an empty folder, whatever paths the image names.
func parseImage(image []byte, root *os.File) (*File, error) {
	f := &File{data: bytes.NewReader(image), size: uint64(len(image)), files: map[string]*mappedFile{}, root: confined.Root{FD: int(root.Fd())}, user: func() *confined.User { return nil }}
	return f, f.parse()
}

func TestTinyCore(t *testing.T) {
	f, err := parseImage(tinyCore(), nil)
	if err != nil {
		t.Fatal(err)
	}
	want := native.Signal{TID: 7, Number: 11, Origin: native.Fault, Address: 0x18}
	if p := f.Process(); *p.Signal != want || p.Executable != "/absent" || p.StackStart != 0x7000_0040 || p.Command[0] != "p" {
		t.Errorf("%+v, %+v", p, p.Signal)
	}
}

func FuzzCore(f *testing.F) {
	root, err := os.Open(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	f.Add(tinyCore())
	f.Fuzz(func(t *testing.T, image []byte) {
		file, err := parseImage(image, root)
		if err != nil {
			return
		}
		space, _ := native.NewSpace(file)
		tids, _ := file.Threads()
		for _, tid := range tids {
			err := file.Observe(tid, native.Gently, func(thread native.Thread) {
				native.NewUnwinder(space).Unwind(thread.Regs, native.NewSnapshot(file, 8), native.Anchors{}, nil)
			})
			if err != nil {
				t.Error(err)
			}
		}
		for _, module := range space.Modules() {
			module.Variables()
		}
	})
}

func FuzzPackedCore(f *testing.F) {
	for _, pack := range []func(io.Writer) io.WriteCloser{
		func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		func(w io.Writer) io.WriteCloser { packer, _ := zstd.NewWriter(w); return packer },
	} {
		var packed bytes.Buffer
		packer := pack(&packed)
		_, _ = packer.Write(tinyCore())
		_ = packer.Close()
		f.Add(packed.Bytes())
	}
	f.Fuzz(func(_ *testing.T, packed []byte) {
		if contents, _, err := unpack.NewReader(bytes.NewReader(packed)); err == nil {
			_, _ = readLayout(contents)
			_ = contents.Close()
		}
	})
}
