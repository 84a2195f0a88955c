package core

import (
	"encoding/binary"
	"strings"

	"github.com/pystackx/pystackx/native"
)

const (
	wordSize       = 8
	maxStartUpData = 4 << 20
	maxArguments   = 4096
	maxArgument    = 32 << 10
)

func (f *File) describeProcess() {
	if f.info.PID == 0 {
		f.info.PID = f.signal.TID
	}
	// A core that a debugger took of a healthy process records only how it was stopped.
	if f.signal.DumpsCore() {
		f.info.Signal = &f.signal
	}
	// The notes have the script's name, and not the interpreter's, if a script was run by its "#!" line.
	if m := f.mappingAt(f.auxiliaryValue(auxProgramHeaders)); m != nil {
		f.info.Executable = m.Path
	}
	if len(f.mapped) == 0 {
		f.warnings.Addf("the core has no list of mapped files, so its C frames have no names")
	}
	f.info.SourcesAsOf = f.info.Dumped
	f.info.Command = strings.Fields(f.arguments)
	f.readStartUpData(native.NewSnapshot(f, 64))
}

// readStartUpData walks down what the kernel puts on a new stack: the auxiliary
// vector, the environment, the arguments, and their count, at the first stack pointer.
func (f *File) readStartUpData(mem native.Memory) {
	random := f.auxiliaryValue(auxRandom)
	if len(f.auxiliary) < 2*wordSize || random < maxStartUpData {
		return
	}
	word := func(addr native.Addr) (native.Addr, bool) {
		value, err := native.ReadPointer(mem, addr)
		return value, err == nil && addr > random-maxStartUpData
	}
	firstKey := binary.LittleEndian.Uint64(f.auxiliary)
	firstValue := binary.LittleEndian.Uint64(f.auxiliary[wordSize:])
	at := random &^ (wordSize - 1)
	for ; ; at -= wordSize {
		key, ok := word(at)
		value, _ := word(at + wordSize)
		if uint64(key) == firstKey && uint64(value) == firstValue {
			break
		}
		if !ok {
			return
		}
	}
	var list []native.Addr // the pointers since the last NULL, last first
	for at -= wordSize; ; at -= wordSize {
		switch value, ok := word(at); {
		case !ok:
			return
		case value == 0:
			f.findWorkDir(mem, list)
			list = list[:0]
		case int(value) == len(list):
			f.info.StackStart = at
			f.readCommand(mem, list)
			return
		default:
			list = append(list, value)
		}
	}
}

func (f *File) readCommand(mem native.Memory, reversed []native.Addr) {
	var command []string
	for i := len(reversed) - 1; i >= max(len(reversed)-maxArguments, 0); i-- {
		argument, ok := native.ReadString(mem, reversed[i], maxArgument)
		if !ok {
			return
		}
		command = append(command, argument)
	}
	f.info.Command = command
}

// findWorkDir serves only to find source files that have relative names.
func (f *File) findWorkDir(mem native.Memory, environment []native.Addr) {
	prefix := make([]byte, len("PWD="))
	for _, variable := range environment {
		if mem.Read(variable, prefix) == nil && string(prefix) == "PWD=" {
			f.workDir, _ = native.ReadString(mem, variable.Add(len(prefix)), pageSize)
		}
	}
}
