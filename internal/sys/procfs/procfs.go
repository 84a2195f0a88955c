// Package procfs has every path under /proc, and every parser of those files. It gives plain integers and strings,
// draws no conclusions, and changes nothing.
//
// Begin with [Dir], which [Process] and [Thread] give, and whose methods each read one file.
//
// It uses raw descriptors, which halve the cost of os.File for the many small reads of a dump.
package procfs

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	root        = "/proc/"
	maxFileSize = 256 << 20
	// deletedSuffix follows the path of a file that has been deleted or replaced.
	deletedSuffix = " (deleted)"
)

// A Dir is the directory of one process or thread.
type Dir struct {
	at     int    // the descriptor that prefix is relative to
	prefix string // ends in a slash
}

// Process returns /proc/ID. The id may also be a thread's.
func Process(id int) Dir { return Dir{unix.AT_FDCWD, root + strconv.Itoa(id) + "/"} }

// Thread returns /proc/TID/task/TID, whose counts and children are that thread's alone.
func Thread(tid int) Dir {
	return Dir{unix.AT_FDCWD, Process(tid).prefix + "task/" + strconv.Itoa(tid) + "/"}
}

// Self returns /proc/self.
func Self() Dir { return Dir{unix.AT_FDCWD, root + "self/"} }

// Tasks is an open /proc/PID/task. It goes on naming the same process, even if the id is used again.
type Tasks struct{ fd atomic.Int64 }

// OpenTasks opens a process's list of threads.
func OpenTasks(pid int) (*Tasks, error) {
	fd, err := unix.Open(Process(pid).prefix+"task", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	tasks := &Tasks{}
	tasks.fd.Store(int64(fd))
	return tasks, nil
}

// Close may be called more than once.
func (t *Tasks) Close() {
	if fd := t.fd.Swap(-1); fd >= 0 {
		_ = unix.Close(int(fd))
	}
}

// IDs returns the threads' ids, in order.
func (t *Tasks) IDs() ([]int, error) { return Dir{at: int(t.fd.Load())}.numbers(".") }

// Thread returns one thread's directory.
func (t *Tasks) Thread(tid int) Dir { return Dir{int(t.fd.Load()), strconv.Itoa(tid) + "/"} }

// IsGone tells the errors that mean an exit from those, such as EMFILE, that are the reader's own trouble.
func IsGone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) }

// Contains reports whether an absolute path is under /proc.
func Contains(path string) bool { return strings.HasPrefix(path, root) }

func (d Dir) open(name string) (int, error) {
	return unix.Openat(d.at, d.prefix+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func (d Dir) openFile(name string) (*os.File, error) {
	fd, err := d.open(name)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// readInto appends to buffer up to the end of a file, or until it has limit bytes or more.
func (d Dir) readInto(name string, buffer []byte, limit int) ([]byte, error) {
	fd, err := d.open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	for len(buffer) < limit {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, max(2048, len(buffer)))
		}
		n, err := unix.Read(fd, buffer[len(buffer):cap(buffer)])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return buffer, err
		}
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, unix.EFBIG
}

func (d Dir) read(name string) (string, error) {
	var buffer [2048]byte
	data, err := d.readInto(name, buffer[:0], maxFileSize)
	return string(data), err
}

// readLine is for a file that is known to fit in buffer, and so needs only one read.
func (d Dir) readLine(name string, buffer []byte) ([]byte, error) {
	fd, err := d.open(name)
	if err != nil {
		return nil, err
	}
	n, err := unix.Read(fd, buffer)
	_ = unix.Close(fd)
	return buffer[:max(n, 0)], err
}

// numbers returns the entries of a directory that have numeric names, in order.
func (d Dir) numbers(name string) ([]int, error) {
	fd, err := d.open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	var buffer [8 << 10]byte
	var names []string
	for {
		var size int
		size, err = unix.Getdents(fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if size <= 0 {
			break
		}
		_, _, names = unix.ParseDirent(buffer[:size], -1, names)
	}
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

// field returns the value of a "key: value" line.
func field(text, key string) string {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func integers(text string) []int {
	var values []int
	for word := range strings.FieldsSeq(text) {
		n, _ := strconv.Atoi(word)
		values = append(values, n)
	}
	return values
}
