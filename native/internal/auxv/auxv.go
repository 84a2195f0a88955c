// Package auxv reads a process's auxiliary vector: from /proc if that is allowed, and otherwise from its first stack.
package auxv

import (
	"encoding/binary"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

// Keys of the auxiliary vector, which the kernel puts on a program's first stack after argv and the environment.
const (
	Random = 25
	VDSO   = 33
)

const (
	entrySize = 16
	// maxPointers bounds argv and the environment.
	maxPointers = 1 << 18
)

// Value returns 0 if there is no such entry.
func Value(tid int, memory native.Memory, key uint64) native.Addr {
	vector, err := procfs.Process(tid).AuxiliaryVector()
	if err != nil {
		stat, _ := procfs.Process(tid).Stat()
		vector = vectorAbove(memory, native.Addr(stat.StackStart))
	}
	return lookUp(vector, key)
}

func lookUp(vector []byte, key uint64) native.Addr {
	for ; len(vector) >= entrySize && binary.LittleEndian.Uint64(vector) != 0; vector = vector[entrySize:] {
		if binary.LittleEndian.Uint64(vector) == key {
			return native.Addr(binary.LittleEndian.Uint64(vector[8:]))
		}
	}
	return 0
}

// isSmall tells argc, and a key of the vector, from the pointers and NULLs between the two.
func isSmall(word native.Addr) bool { return 0 < word && word < maxPointers }

// vectorAbove finds the vector from the address of argc. unsetenv leaves extra NULLs, so they are not counted.
func vectorAbove(memory native.Memory, start native.Addr) []byte {
	const mostEntries = 64
	stack := native.NewSnapshot(memory, 4)
	var vector []byte
	for i := 1; i < maxPointers && len(vector) < mostEntries*entrySize; i++ {
		word, err := native.ReadPointer(stack, start.Add(8*i))
		if err != nil {
			break
		}
		if len(vector) > 0 || isSmall(word) {
			vector = binary.LittleEndian.AppendUint64(vector, uint64(word))
		}
	}
	return vector
}

// FindStackStart is for gVisor, whose stat file does not have the address of argc. It works back from the vector.
func FindStackStart(tid int, memory native.Memory) native.Addr {
	vector, _ := procfs.Thread(tid).AuxiliaryVector()
	if len(vector) < entrySize {
		return 0
	}
	stack := native.NewSnapshot(memory, 4)
	inVector := true
	first := [2]native.Addr{native.Addr(binary.LittleEndian.Uint64(vector)),
		native.Addr(binary.LittleEndian.Uint64(vector[8:]))}
	var above native.Addr
	// The random bytes lie above the vector, with the strings of argv and the environment perhaps in between.
	randomBytes := lookUp(vector, Random) &^ 7
	for i := range 2 * maxPointers {
		at := randomBytes.Add(-8 * i)
		word, err := native.ReadPointer(stack, at)
		switch {
		case err != nil:
			return 0
		case inVector:
			inVector = first != [2]native.Addr{word, above}
		case isSmall(word):
			return at
		}
		above = word
	}
	return 0
}
