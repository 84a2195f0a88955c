package native

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// Writing into a library, as cp does, also changes the pages that a process has mapped of it, and with them the
// build id in memory. What gives it away is the loader's work: that is either lost, or does not fit the new file.
var (
	errOverwritten = errors.New("the file has been overwritten since it was loaded, so its frames have no names, and the process may crash in them")
	errWrittenTo   = errors.New("the file's time of modification is later than the process's start; if it was rewritten after it was loaded, its names may be wrong")
)

// mayBeOverwritten spares the check for a file that has not changed in the process's life. A core does not say when that began.
func (m *Module) mayBeOverwritten(info confined.Info) bool {
	const slack = time.Second
	process := m.space.target.Process()
	// The kernel refuses to write to a program that is running.
	return m.Path != process.Executable && (m.mapping.Inode == 0 || info.Changed.After(process.SourcesAsOf.Add(-slack)))
}

// writtenInPlace is the doubt that remains where a file may have been rewritten, without being truncated, by one that is
// laid out just as the old. No byte of the old one is then left to differ. The frames keep their names.
func (m *Module) writtenInPlace(info confined.Info) bool {
	started := m.space.target.Process().SourcesAsOf
	return m.mapping.Inode != 0 && !started.IsZero() && !info.Born.IsZero() && info.Born.Before(started) &&
		info.Modified.After(started)
}

// isOverwritten reports whether a file goes on contradicting what is mapped of it. A library that a running process is
// just loading or unloading does so too, for a moment.
func (m *Module) isOverwritten(file *elfmap.File) bool {
	const furtherLooks, pause = 3, 10 * time.Millisecond
	if m.mapping.Inode == 0 { // in a core
		return m.contradictsMemory(file)
	}
	for range furtherLooks {
		if !m.contradictsMemory(file) || !m.isStillMapped(file) {
			return false
		}
		time.Sleep(pause)
	}
	return m.contradictsMemory(file) && m.isStillMapped(file)
}

// isStillMapped is true of an overwritten file too, whose first page in memory changes with it.
func (m *Module) isStillMapped(file *elfmap.File) bool {
	const compared = 1024
	mapped := readUpTo(m.space, m.Header(), compared)
	return len(mapped) > 0 && bytes.HasPrefix(file.Data, mapped)
}

// contradictsMemory compares a file with what the loader has made of it.
func (m *Module) contradictsMemory(file *elfmap.File) bool {
	const entrySize = 2 * wordSize
	bias, _ := loadBias(file.Segments, m.mapping)
	dynamic, _ := file.Segment(elf.PT_DYNAMIC)
	stored := file.Slice(dynamic.Off, min(dynamic.Filesz, pageSize))
	at := bias + Addr(dynamic.Vaddr)
	if len(stored) == 0 || bias == 0 || dynamic.Flags&elf.PF_W == 0 {
		return false
	}
	// The list of mappings may be partial or out of date, so only the bytes can show that the section is not there.
	isListed := slices.ContainsFunc(m.ownMappings(), func(own Mapping) bool { return own.Contains(at) })
	if !isListed && len(m.ownMappings()) <= 1 {
		return false // some programs map just the code of a file themselves
	}
	loaded := make([]byte, len(stored))
	if m.space.Read(at, loaded) != nil {
		return !isListed && m.mapping.Inode != 0
	}
	word := binary.LittleEndian.Uint64
	glibc := slices.ContainsFunc(m.space.Modules(), isGlibcLoader)
	for ; len(stored) >= entrySize && word(stored) != uint64(elf.DT_NULL); stored, loaded = stored[entrySize:],
		loaded[entrySize:] {
		tag := elf.DynTag(word(stored))
		value := word(stored[wordSize:])
		now := word(loaded[wordSize:])
		switch {
		case tag == elf.DT_DEBUG:
		case word(loaded) != word(stored), now != value && now != value+uint64(bias):
			return true
		case tag == elf.DT_STRTAB && glibc && now == value && value < uint64(bias):
			return true // glibc adds the bias here as soon as it has mapped the file
		case tag == elf.DT_INIT_ARRAY && value < uint64(bias) && m.initializerDiffers(file, value, bias, glibc):
			return true
		}
	}
	return false
}

func isGlibcLoader(m *Module) bool {
	name := path.Base(m.Path)
	return strings.HasPrefix(name, "ld-linux") || strings.HasPrefix(name, "ld-2.")
}

// initializerDiffers looks at a pointer that every loader relocates. Some linkers leave it 0 in the file.
func (m *Module) initializerDiffers(file *elfmap.File, addr uint64, bias Addr, mayBeLoading bool) bool {
	stored := file.At(addr, wordSize)
	now, err := ReadPointer(m.space, bias+Addr(addr))
	if stored == nil || err != nil {
		return false
	}
	value := Addr(binary.LittleEndian.Uint64(stored))
	if now == value {
		return !mayBeLoading
	}
	return value != 0 && now != value+bias
}

// disown makes the module's code unreadable, as it is no longer what its frames were made by.
func (m *Module) disown() {
	m.changed.Store(true)
	m.warn(errOverwritten)
	m.space.reloading.Lock()
	defer m.space.reloading.Unlock()
	var lost Ranges
	if earlier := m.space.overwritten.Load(); earlier != nil {
		lost = slices.Clone(*earlier)
	}
	for _, own := range m.ownMappings() {
		if own.Exec {
			lost = append(lost, own.Range)
		}
	}
	m.space.overwritten.Store(&lost)
}

// changedSinceOpened is for a recording, which names its frames at the end.
func (m *Module) changedSinceOpened() bool {
	if bytes.HasPrefix(m.file.Data, m.firstPage) {
		return false
	}
	m.changed.Store(true)
	m.warn(errOverwritten)
	return true
}
