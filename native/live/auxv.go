package live

import (
	"encoding/binary"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

// Keys of the auxiliary vector, which the kernel puts on a program's first stack after argv and the environment.
const (
	auxRandom, auxVDSO = 25, 33
	auxEntrySize       = 16
	// maxPointers bounds argv and the environment.
	maxPointers = 1 << 18
)

// auxiliaryValue returns 0 if there is no such entry.
func auxiliaryValue(tid int, memory native.Memory, key uint64) native.Addr {
	vector, err := procfs.Process(tid).AuxiliaryVector()
	if err != nil {
		stat, _ := procfs.Process(tid).Stat()
		vector = vectorAbove(memory, native.Addr(stat.StackStart))
	}
	return lookUpAuxiliary(vector, key)
}

func lookUpAuxiliary(vector []byte, key uint64) native.Addr {
	for ; len(vector) >= auxEntrySize && binary.LittleEndian.Uint64(vector) != 0; vector = vector[auxEntrySize:] {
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
	for i := 1; i < maxPointers && len(vector) < mostEntries*auxEntrySize; i++ {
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

// findStackStart is for gVisor, whose stat file does not have the address of argc. It works back from the vector.
func (p *Process) findStackStart() native.Addr {
	vector, _ := p.dir().AuxiliaryVector()
	if len(vector) < auxEntrySize {
		return 0
	}
	stack := native.NewSnapshot(p, 4)
	inVector := true
	first := [2]native.Addr{native.Addr(binary.LittleEndian.Uint64(vector)),
		native.Addr(binary.LittleEndian.Uint64(vector[8:]))}
	var above native.Addr
	// The random bytes lie above the vector, with the strings of argv and the environment perhaps in between.
	for at, left := lookUpAuxiliary(vector, auxRandom)&^7, 2*maxPointers; left > 0; at, left = at-8, left-1 {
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

// RandomBytes returns the address of the 16 bytes that the kernel gives each program as it starts. exec changes them.
func (p *Process) RandomBytes() native.Addr { return auxiliaryValue(p.thread(), p, auxRandom) }
