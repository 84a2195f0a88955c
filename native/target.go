package native

import (
	"errors"
	"os"
	"time"
)

// A Target is a process, running or dead. Its methods are safe for concurrent use.
type Target interface {
	Memory
	Process() Process
	// Mappings returns the address space as it is now, in order of address.
	Mappings() ([]Mapping, error)
	// Threads returns the thread ids, the main thread's first.
	Threads() ([]int, error)
	// Observe calls read, perhaps on another goroutine, while the thread is still.
	// If read was called, yet the thread was not still, the error is ErrMoved.
	Observe(tid int, effort Effort, read func(Thread)) error
	// Identify returns the id that a thread has for itself, which differs from
	// tid inside a pid namespace.
	Identify(tid int) int
	// ThreadName returns the kernel's name for a thread, if it is known.
	ThreadName(tid int) string
	// OpenMapped opens the very file behind a mapping, never a file that has replaced it.
	OpenMapped(Mapping) (*os.File, error)
	// OpenDebug opens a regular file by a path at which debug information may be installed.
	OpenDebug(path string) (*os.File, error)
	// OpenSources opens regular files as the target's user would, from its root
	// and working directory. A file that cannot be opened is nil.
	OpenSources(paths []string) []*os.File
}

// isGone is true of a live target that is known to have exited.
func isGone(target Target) bool {
	mortal, canExit := target.(interface{ Gone() bool })
	return canExit && mortal.Gone()
}

// Outcomes of [Target.Observe].
var (
	ErrMoved = errors.New("the thread ran while it was being read")
	ErrGone  = errors.New("the thread has exited")
)

// ErrUnsafe is in a [Thread.Unstoppable] if the thread could have been stopped, but its program might have noticed.
var ErrUnsafe = errors.New("a stop could cut short")

// Effort is how far Observe may go to get a still thread.
type Effort uint8

const (
	// Gently stops a thread only if it is running.
	Gently Effort = iota
	// ForRegisters also stops a sleeping thread, if it could not notice.
	ForRegisters
	// Firmly is for a thread that wakes too often to be read asleep.
	Firmly
)

// Process is what a target says about itself.
type Process struct {
	PID, Parent int
	// Forked is set if the process has not called exec since it was forked.
	Forked     bool
	Arch       Arch
	Executable string
	Command    []string
	// Started is when the process began. It is zero if not known, as for a core file.
	Started time.Time
	// Dumped is when a core file was written, or zero.
	Dumped time.Time
	// Signal is the signal that is ending the process, or nil.
	Signal *Signal
	// SourcesAsOf is the time after which a changed source file may no longer
	// match the code in memory. It is zero if not known.
	SourcesAsOf time.Time
	// StackStart is the main thread's stack pointer at its first instruction, or 0.
	StackStart Addr
}

// A Mapping is a run of pages from one source.
type Mapping struct {
	Range
	// Path is a file, a name in brackets such as "[vdso]", or empty.
	Path          string
	Offset        uint64
	Device, Inode uint64
	Write, Exec   bool
	// Stale is set if the file has been deleted or replaced.
	Stale bool
	// Guard is set if the pages cannot even be read.
	Guard bool
}

func (m *Mapping) isFile() bool { return m.Path != "" && m.Path[0] != '[' }

// A Thread is one thread at one moment.
type Thread struct {
	TID   int
	State State
	// Regs may hold only some registers, or none if the thread could not be stopped.
	Regs Regs
	// Vectors is set only for a thread that has a fatal signal.
	Vectors *Vectors
	// Pointer is the thread pointer register, or 0 if it is not known.
	Pointer Addr
	// Syscall is the system call in progress, if any.
	Syscall *Syscall
	// Paused is set if the thread waits for read to return.
	Paused bool
	// Unstoppable says why a thread that should have been stopped was not.
	Unstoppable error
}

// State is what a thread was doing before it was looked at.
type State string

// The states of a thread. A core file gives none.
const (
	Running         State = "running"
	Sleeping        State = "sleeping"
	Uninterruptible State = "uninterruptible"
	Stopped         State = "stopped"
	Exited          State = "exited"
)

// A Syscall is a system call and its arguments.
type Syscall struct {
	Name string
	Args [6]uint64
}
