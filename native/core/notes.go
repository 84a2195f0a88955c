package core

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"
	"syscall"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

const maxNotes = 512 << 20

// Types of the notes whose owner is "CORE".
const (
	noteStatus    = 1
	noteProcess   = 3
	noteAuxiliary = 6
	noteSignal    = 0x53494749
	noteFiles     = 0x46494c45
)

const noteARMThreadPointer = 0x401

type notes struct {
	threads   map[int]*native.Thread
	latest    *native.Thread // the thread that the following notes are about
	signal    native.Signal  // of the first thread, which is the thread that was signalled
	uid, gid  int
	arguments string // the first 80 bytes of the command line
	auxiliary []byte
	mapped    []native.Mapping
}

func (f *File) readNotes(headers []elf.ProgHeader) error {
	f.threads = map[int]*native.Thread{}
	var total uint64
	for _, header := range headers {
		present := min(header.Filesz, f.size-min(f.size, header.Off))
		total += present
		if total > maxNotes {
			return fmt.Errorf("the core's notes are larger than the limit of %s", Size(maxNotes))
		}
		data := make([]byte, present)
		if _, err := f.data.ReadAt(data, int64(header.Off)); err != nil && present > 0 {
			return err
		}
		for note := range elfmap.Notes(data) {
			isThreadPointer := note.Owner == "LINUX" && note.Type == noteARMThreadPointer
			if note.Owner == "CORE" {
				f.readNote(note)
			} else if isThreadPointer && f.latest != nil {
				c := cursor.At(note.Data, 0)
				f.latest.Pointer = native.Addr(c.U64())
			}
		}
	}
	return nil
}

func (f *File) readNote(note elfmap.Note) {
	switch note.Type {
	case noteStatus:
		f.readStatus(note.Data)
	case uint32(elf.NT_FPREGSET):
		if len(f.threads) == 1 && f.latest != nil {
			f.latest.Vectors = f.info.Arch.VectorsFromKernel(note.Data)
		}
	case noteSignal:
		if signal, ok := native.ParseSignal(note.Data); ok && len(f.threads) == 1 && signal.Number == f.signal.Number {
			signal.TID = f.signal.TID
			f.signal = signal
		}
	case noteProcess: // struct elf_prpsinfo
		const forkedFlag = 0x40
		c := cursor.At(note.Data, 8)
		f.info.Forked = c.U64()&forkedFlag != 0
		f.uid = int(c.U32())
		f.gid = int(c.U32())
		f.info.PID = int(int32(c.U32()))
		f.info.Parent = int(int32(c.U32()))
		c.Bytes(24)
		arguments, _, _ := bytes.Cut(c.Rest(), []byte{0})
		f.arguments = string(arguments)
	case noteAuxiliary:
		f.auxiliary = bytes.Clone(note.Data)
	case noteFiles:
		f.mapped = parseFiles(note.Data)
	}
}

// readStatus reads struct elf_prstatus.
func (f *File) readStatus(data []byte) {
	const signalAt, idAt, registersAt = 12, 32, 112
	signal := cursor.At(data, signalAt)
	id := cursor.At(data, idAt)
	registers := cursor.At(data, registersAt)
	thread, err := f.info.Arch.ThreadFromKernel(registers.Rest())
	f.latest = &thread
	if err != nil {
		f.warnings.Addf("a thread's registers are damaged: %v", err)
		return
	}
	thread.TID = int(int32(id.U32()))
	if len(f.threads) == 0 {
		f.signal = native.Signal{TID: thread.TID, Number: syscall.Signal(signal.U16())}
	}
	f.threads[thread.TID] = &thread
}

func parseFiles(data []byte) []native.Mapping {
	const entrySize = 24
	c := cursor.At(data, 0)
	count := min(c.U64(), uint64(len(data)))
	unit := c.U64()
	var mappings []native.Mapping
	for entries := c.Sub(count * entrySize); entries.More() && c.More(); {
		var m native.Mapping
		m.Start = native.Addr(entries.U64())
		m.End = native.Addr(entries.U64())
		m.Offset = entries.U64() * unit
		m.Path, m.Stale = strings.CutSuffix(string(c.CString()), " (deleted)")
		if m.Start < m.End {
			mappings = append(mappings, m)
		}
	}
	return mappings
}

// Keys of the auxiliary vector.
const (
	auxProgramHeaders = 3
	auxRandom         = 25
	auxVDSO           = 33
)

func (n *notes) auxiliaryValue(key uint64) native.Addr {
	for c := cursor.At(n.auxiliary, 0); c.More(); {
		found := c.U64()
		value := c.U64()
		if found == key {
			return native.Addr(value)
		}
	}
	return 0
}
