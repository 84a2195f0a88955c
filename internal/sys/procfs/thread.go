package procfs

import (
	"bytes"
	"strconv"
	"strings"
)

// A Call is what the syscall file says of a thread.
type Call struct {
	// Running is set if the thread is on a processor or waits for one. Nothing else is known then.
	Running bool
	// Number is -1 for a thread that sleeps outside any system call, as in a page fault.
	Number int
	Args   [6]uint64
	// SP is 0 for the kernel's io_uring workers, which have no user stack.
	SP, PC uint64
}

// Call reads the syscall file. That is its owner's alone, even with CAP_SYS_PTRACE, and gVisor has none.
func (d Dir) Call() (Call, error) {
	var buffer [256]byte
	line, err := d.readLine("syscall", buffer[:])
	return parseCall(line), err
}

// parseCall reads "running", "-1 SP PC", or "NUMBER ARG×6 SP PC".
func parseCall(line []byte) Call {
	var values [9]uint64
	count := 0
	for word := range bytes.FieldsSeq(line) {
		if count < len(values) {
			values[count], _ = strconv.ParseUint(string(word), 0, 64)
		}
		count++
	}
	switch count {
	case 3:
		return Call{Number: -1, SP: values[1], PC: values[2]}
	case len(values):
		return Call{Number: int(int32(values[0])), Args: [6]uint64(values[1:7]), SP: values[7], PC: values[8]}
	}
	return Call{Running: true, Number: -1}
}

// WaitChannel returns the name of the kernel function in which a thread sleeps. Any user who may trace the thread may read it.
func (d Dir) WaitChannel() string {
	text, _ := d.read("wchan")
	name, _, _ := strings.Cut(text, ".") // the compiler adds suffixes such as ".constprop.0"
	return name
}

// Name returns the name that a thread has given the kernel.
func (d Dir) Name() string {
	name, _ := d.read("comm")
	return strings.TrimSuffix(name, "\n")
}

// IO counts finished reads and writes. The send and recv families are left out.
type IO struct{ Reads, Writes, BytesWritten uint64 }

// IO reads the io file.
func (d Dir) IO() (IO, error) {
	text, err := d.read("io")
	count := func(key string) uint64 {
		n, _ := strconv.ParseUint(field(text, key), 10, 64)
		return n
	}
	return IO{Reads: count("syscr"), Writes: count("syscw"), BytesWritten: count("wchar")}, err
}
