// Package jit reads the two ways in which just-in-time compilers name their output: perf's map file, and
// gdb's list in memory. It reads only through the text or the function that it is given.
package jit

import (
	"debug/elf"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

const (
	maxObjects   = 1 << 16
	maxObject    = 16 << 20
	maxTotal     = 256 << 20
	maxFunctions = 1 << 20
	maxName      = 4096
)

// A Function is a stretch of generated code.
type Function struct {
	Start, Size uint64
	Name        string
}

// ParsePerfMap reads lines of an address, a size and a name. A line that is still being written is left out.
func ParsePerfMap(text string) (functions []Function) {
	hex := func(digits string) uint64 {
		value, err := strconv.ParseUint(strings.TrimPrefix(digits, "0x"), 16, 64)
		if err != nil {
			return 0
		}
		return value
	}
	for line := range strings.Lines(text) {
		fields := strings.SplitN(line, " ", 3)
		if len(fields) < 3 || !strings.HasSuffix(line, "\n") || len(functions) == maxFunctions {
			continue
		}
		name := strings.TrimSpace(fields[2])
		f := Function{Start: hex(fields[0]), Size: hex(fields[1]), Name: name[:min(len(name), maxName)]}
		if f.Start != 0 && f.Size != 0 {
			functions = append(functions, f)
		}
	}
	return functions
}

// Registered follows the list that a compiler keeps for gdb, in which each entry points at an ELF object in memory.
func Registered(descriptor uint64, read func(addr uint64, p []byte) error) (functions []Function) {
	const firstEntryAt = 16
	words := func(addr uint64, count int) cursor.Cursor {
		raw := make([]byte, 8*count)
		if read(addr, raw) != nil {
			raw = nil
		}
		return cursor.At(raw, 0)
	}
	first := words(descriptor+firstEntryAt, 1)
	seen := map[uint64]bool{0: true}
	total := uint64(0)
	withinLimits := func() bool { return len(seen) < maxObjects && total < maxTotal && len(functions) < maxFunctions }
	for at := first.U64(); !seen[at] && withinLimits(); {
		seen[at] = true
		entry := words(at, 4)
		next := entry.U64()
		_ = entry.U64() // the previous entry
		object := entry.U64()
		size := entry.U64()
		image := make([]byte, min(size, maxObject))
		if read(object, image) == nil {
			functions = append(functions, functionsIn(image)...)
		}
		at = next
		total += uint64(len(image))
	}
	return functions
}

func functionsIn(image []byte) (functions []Function) {
	file, err := elfmap.Parse(image)
	if err != nil {
		return nil
	}
	table := file.Symtab()
	for i := range table.Len() {
		if s := table.At(i); s.Type() == elf.STT_FUNC && s.Defined() && s.Size > 0 {
			name := table.Name(s)
			functions = append(functions, Function{file.AddressOf(s), s.Size, string(name[:min(len(name), maxName)])})
		}
	}
	return functions
}
