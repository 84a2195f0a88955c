package core

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

const (
	headerSize, segmentSize = 64, 56
	manySegments            = 0xffff // PN_XNUM
	maxSegments             = 1 << 21
	largestOffset           = 1 << 60
)

// A segment is a range of memory. The core holds its first bytes, as many as dumped says, at offset.
type segment struct {
	native.Range
	offset, dumped    uint64
	read, write, exec bool
}

// A layout is what the headers at the start of a core say.
type layout struct {
	arch  native.Arch
	loads []segment // in order of address
	notes []elf.ProgHeader
	size  uint64 // of the whole file
}

// readLayout reads forwards only, so that a stream can be judged before it is stored.
func readLayout(core io.Reader) (layout, error) {
	in := bufio.NewReaderSize(core, 8<<10)
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) && len(head) < headerSize {
		return layout{}, err
	}
	if err := identify(head); err != nil {
		return layout{}, err
	}
	l := layout{arch: native.Arch(binary.LittleEndian.Uint16(head[18:]))}
	position := binary.LittleEndian.Uint64(head[32:])
	count := int(binary.LittleEndian.Uint16(head[56:]))
	if position < headerSize || position > 1<<20 {
		return l, errors.New("the core is damaged: its table of segments is not at its start")
	}
	_, _ = in.Discard(int(position)) // a failure shows at the next read
	// A larger count is stored at the very end, which truncation takes first. The table ends where the data begins.
	dataStart := uint64(math.MaxUint64)
	entry := make([]byte, segmentSize)
	for i := 0; i < count || count == manySegments && position+segmentSize <= dataStart; i++ {
		if _, err := io.ReadFull(in, entry); err != nil {
			return l, errors.New("the core is truncated within its headers, so nothing of the process is left")
		}
		position += segmentSize
		if i == maxSegments {
			return l, fmt.Errorf("the core has more segments than the limit of %d", maxSegments)
		}
		header := elfmap.ParseSegments(entry)[0]
		if l.add(header) && header.Filesz > 0 {
			dataStart = min(dataStart, header.Off)
		}
	}
	slices.SortFunc(l.loads, func(a, b segment) int { return cmp.Compare(a.Start, b.Start) })
	return l, nil
}

func (l *layout) add(h elf.ProgHeader) bool {
	switch {
	case h.Off > largestOffset || h.Filesz > largestOffset:
		return false
	case h.Type == elf.PT_NOTE:
		l.notes = append(l.notes, h)
	case h.Type == elf.PT_LOAD && h.Vaddr+h.Memsz > h.Vaddr:
		extent := native.Range{Start: native.Addr(h.Vaddr), End: native.Addr(h.Vaddr + h.Memsz)}
		l.loads = append(l.loads, segment{
			Range: extent, offset: h.Off, dumped: min(h.Filesz, h.Memsz),
			read: h.Flags&elf.PF_R != 0, write: h.Flags&elf.PF_W != 0, exec: h.Flags&elf.PF_X != 0,
		})
	default:
		return false
	}
	if h.Filesz > 0 {
		l.size = max(l.size, h.Off+h.Filesz)
	}
	return true
}

// identify says what a file is, if it is not a core that can be read.
func identify(head []byte) error {
	if !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		return identifyOther(head)
	}
	if len(head) < headerSize {
		return errors.New("it is an ELF file that is truncated within its header")
	}
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	machine := elf.Machine(order.Uint16(head[18:]))
	switch kind := elf.Type(order.Uint16(head[16:])); {
	case kind != elf.ET_CORE:
		return errors.New("it is an executable or a library, not a core file; the core comes first: pystackx core CORE [EXE]")
	case elf.Class(head[elf.EI_CLASS]) != elf.ELFCLASS64:
		return errors.New("it is the core of a 32-bit process, and pystackx reads only 64-bit ones; try gdb")
	case order != binary.LittleEndian || !native.Arch(machine).Supported():
		return fmt.Errorf("it is a core from an unsupported machine (%s); pystackx reads x86-64 and arm64, so try gdb-multiarch", strings.TrimPrefix(machine.String(), "EM_"))
	}
	return nil
}

func identifyOther(head []byte) error {
	text := strings.TrimLeft(string(head), "\ufeff \t\r\n")
	isTar := len(head) > 262 && string(head[257:262]) == "ustar"
	isUTF8 := utf8.Valid(head[:max(len(head)-utf8.UTFMax, 0)]) // the last character may be cut
	isText := !bytes.ContainsRune(head, 0) && (isUTF8 || strings.Contains(text, "\n"))
	switch {
	case len(head) == 0:
		return errors.New("it is empty; the kernel leaves an empty core if the size limit (ulimit -c) is tiny, the disk is full, or the folder is shared from a virtual machine's host")
	case strings.HasPrefix(text, "ProblemType:"):
		return errors.New("it is an Apport crash report, with the core inside; run: apport-unpack FILE DIR, then: pystackx core DIR/CoreDump")
	case strings.HasPrefix(text, "{") && strings.Contains(text, `"schema"`):
		return errors.New("it is a saved report, not a core file; print it with: pystackx show FILE")
	case strings.HasPrefix(text, "MDMP"):
		return errors.New("it is a minidump, not an ELF core file; convert it with minidump-2-core")
	case strings.HasPrefix(text, "BZh"), strings.HasPrefix(text, "PK\x03\x04"), isTar:
		return errors.New("it is a bzip2, zip or tar archive; extract the core file from it first")
	case isText:
		return errors.New("it is a text file, not a core file; give the core that the crash left (see coredumpctl, or ulimit -c unlimited), or the id of a running process")
	}
	return errors.New("it is not a core file: it begins as neither ELF, gzip, zstd, xz nor lz4 data")
}
