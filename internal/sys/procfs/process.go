package procfs

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A Link is one of the kernel's links to an open file or directory, in the form that openat takes.
// Following it reaches the very file, even one that has been deleted.
type Link struct {
	Dir  int
	Name string
}

func (d Dir) link(name string) Link { return Link{d.at, d.prefix + name} }

// Path returns where the link leads, as text. It is empty if the link cannot be read.
func (l Link) Path() string {
	var buffer [unix.PathMax]byte
	n, _ := unix.Readlinkat(l.Dir, l.Name, buffer[:])
	return string(buffer[:max(n, 0)])
}

// OriginalPath is Path without the note that the kernel adds for a deleted file.
func (l Link) OriginalPath() string { return strings.TrimSuffix(l.Path(), deletedSuffix) }

// Stat asks nothing of the file's mount, which may have stopped answering.
func (l Link) Stat() (stat unix.Statx_t, err error) {
	err = unix.Statx(l.Dir, l.Name, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &stat)
	return stat, err
}

// OpenDirectory returns an O_PATH descriptor.
func (l Link) OpenDirectory() (int, error) {
	return unix.Openat(l.Dir, l.Name, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// Executable is the link to the program's file.
func (d Dir) Executable() Link { return d.link("exe") }

// Root is the link to the root directory.
func (d Dir) Root() Link { return d.link("root") }

// WorkingDirectory is the link to the current directory.
func (d Dir) WorkingDirectory() Link { return d.link("cwd") }

// MappedFile is the link to the file behind a mapping. Following it takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
func MappedFile(id int, start, end uint64) Link {
	return Process(id).link(fmt.Sprintf("map_files/%x-%x", start, end))
}

// UserNamespace returns a name that is the same for all processes in one user namespace.
func (d Dir) UserNamespace() string { return d.link("ns/user").Path() }

// NetworkNamespace is the link to the network namespace.
func (d Dir) NetworkNamespace() Link { return d.link("ns/net") }

// SharesOurClock reports whether CLOCK_MONOTONIC is the same for the process as for the caller.
func (d Dir) SharesOurClock() bool { return d.link("ns/time").Path() == Self().link("ns/time").Path() }

// CommandLine returns the program's arguments.
func (d Dir) CommandLine() []string {
	const longest = 128 << 10
	data, _ := d.readInto("cmdline", nil, longest)
	// A program that renames itself pads with NULs.
	text := strings.TrimRight(string(data[:min(len(data), longest)]), "\x00")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\x00")
}

// Environment returns the variables that the program began with, unless it has written over them to rename itself.
func (d Dir) Environment() []string {
	data, _ := d.readInto("environ", nil, maxFileSize)
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// AuxiliaryVector reads the auxv file. That is its owner's alone, even with CAP_SYS_PTRACE.
func (d Dir) AuxiliaryVector() ([]byte, error) { return d.readInto("auxv", nil, maxFileSize) }

// OpenMemory opens the mem file for reading.
func (d Dir) OpenMemory() (*os.File, error) { return d.openFile("mem") }
