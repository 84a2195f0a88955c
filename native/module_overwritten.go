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
// build id in memory. The loader's relocations give the write away: they are either lost, or do not fit the new file.
var (
	errOverwritten = errors.New("the file has been overwritten since it was loaded, so its frames have no names, and the process may crash in them")
	errWrittenTo   = errors.New("the file's time of modification is later than the process's start; if it was rewritten after it was loaded, its names may be wrong")
)

// mayBeOverwritten spares the check for a file that has not changed in the process's life. A core does not say when
// the process began, so all of a core's libraries are checked.
func (m *Module) mayBeOverwritten(info confined.Info) bool {
	const slack = time.Second
	process := m.space.target.Process()
	if m.Path == process.Executable {
		return false // the kernel refuses to write to a program that is running
	}
	inCore := m.mapping.Inode == 0
	return inCore || info.Changed.After(process.SourcesAsOf.Add(-slack))
}

// writtenInPlace reports whether a file is older than the process, and yet was modified after the process began. It
// may have been rewritten, without being truncated, by a build that has the same layout. No byte of the old build would
// then be left to differ, so this is only a doubt, and the frames keep their names.
func (m *Module) writtenInPlace(info confined.Info) bool {
	started := m.space.target.Process().SourcesAsOf
	timesAreKnown := m.mapping.Inode != 0 && !started.IsZero() && !info.Born.IsZero()
	return timesAreKnown && info.Born.Before(started) && info.Modified.After(started)
}

// isOverwritten reports whether a file goes on contradicting its mapping. One look is not enough, since a library that
// a running process is just loading or unloading contradicts its mapping for a moment too.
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

// isStillMapped is false of a library that has been unloaded. It is true of an overwritten file, since the first page
// in memory changes with the file.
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
	for entry := 0; entry+entrySize <= len(stored); entry += entrySize {
		tag := elf.DynTag(word(stored[entry:]))
		value := word(stored[entry+wordSize:])
		loadedTag := elf.DynTag(word(loaded[entry:]))
		now := word(loaded[entry+wordSize:])
		isUnrelocated := now == value && value < uint64(bias)
		switch {
		case tag == elf.DT_NULL:
			return false
		case tag == elf.DT_DEBUG:
		case loadedTag != tag, now != value && now != value+uint64(bias):
			return true
		case tag == elf.DT_STRTAB && glibc && isUnrelocated:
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

// initializerDiffers looks at the pointer to a library's first initializer, which every loader relocates. Some linkers
// leave the pointer 0 in the file.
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

// disown makes the module's code unreadable, since the code in memory is no longer the code that made the frames.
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

// changedSinceOpened notices a file that was overwritten during a recording, which names its frames only at its end.
func (m *Module) changedSinceOpened() bool {
	if bytes.HasPrefix(m.file.Data, m.firstPage) {
		return false
	}
	m.changed.Store(true)
	m.warn(errOverwritten)
	return true
}
