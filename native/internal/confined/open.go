// Package confined opens paths that a target has chosen, and so cannot be trusted.
package confined

import (
	"errors"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrNotRegular is for a device, a FIFO, a directory or one of the kernel's own files.
var ErrNotRegular = errors.New("not a regular file")

// Open opens a regular file, relative to the directory dir.
func Open(dir int, name string) (*os.File, error) {
	handle, err := unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return reopen(handle, name)
}

// InRoot opens a regular file as if root were "/": no link or ".." leads out of it.
func InRoot(root int, name string) (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	handle, err := unix.Openat2(root, name, &how)
	for tries := 0; errors.Is(err, unix.EAGAIN) && tries < 8; tries++ { // a rename raced with ".."
		handle, err = unix.Openat2(root, name, &how)
	}
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		handle, err = withoutOpenat2(root, name)
	}
	if err != nil {
		return nil, err
	}
	return reopen(handle, name)
}

// withoutOpenat2 is for Linux before 5.6. It refuses the absolute links that it cannot confine.
func withoutOpenat2(root int, name string) (int, error) {
	dir, err := os.OpenRoot(descriptorPath(root))
	if err != nil {
		return -1, err
	}
	defer func() { _ = dir.Close() }()
	file, err := dir.OpenFile("."+path.Join("/", name), unix.O_PATH, 0)
	if err != nil {
		return -1, err
	}
	defer func() { _ = file.Close() }()
	return unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// reopen looks before it opens, since merely opening a device or a FIFO can block or do harm.
func reopen(handle int, name string) (*os.File, error) {
	defer func() { _ = unix.Close(handle) }()
	var stat unix.Stat_t
	var system unix.Statfs_t
	if err := errors.Join(unix.Fstat(handle, &stat), unix.Fstatfs(handle, &system)); err != nil {
		return nil, err
	}
	switch system.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC:
		return nil, ErrNotRegular
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, ErrNotRegular
	}
	// O_NONBLOCK declines to wait for a lease.
	fd, err := unix.Open(descriptorPath(handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// Left set, it would make package os start its poller.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	return os.NewFile(uintptr(fd), name), nil
}
