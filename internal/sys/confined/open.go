// Package confined opens paths that a target has chosen, and so cannot be trusted. A path stays inside
// the target's root, is followed with the rights of its user, and cannot hang us if its mount has stopped answering.
// The package only reads. It may start a helper process for each network or FUSE mount.
//
// Begin reading at [Root.Open]. mounts.go tells local mounts from remote mounts, and remote.go talks to the helpers.
package confined

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// errNotRegular is for a device, a FIFO, a directory or one of the kernel's own files.
var errNotRegular = errors.New("not a regular file")

// A Root is a directory that stands for "/": no link or ".." leads out of it.
type Root struct {
	FD int
	// Path is where Mounts has the directory.
	Path   string
	Mounts *Mounts
}

// Access is how far a path may be followed. The zero value has this process's rights.
type Access struct {
	User *User
	// NoLinks is for a path from the kernel, which has no symbolic links.
	NoLinks bool
	// public allows only what every user may read.
	public bool
}

// Open opens a regular file.
func (r Root) Open(name string, access Access) (*File, error) {
	if access.User == nil || access.User.covers(Self()) {
		return r.open(name, access)
	}
	// Most debug files do not exist, and finding that out is cheaper than becoming another user.
	handle, _, err := r.find(name, access)
	if errors.Is(err, unix.ENOENT) {
		return nil, err
	}
	if handle >= 0 {
		_ = unix.Close(handle)
	}
	files, errs := r.openAll([]string{name}, access)
	return files[0], errs[0]
}

// openAll is Open for many files, at the cost of one change of user.
func (r Root) openAll(names []string, access Access) ([]*File, []error) {
	files := make([]*File, len(names))
	errs := make([]error, len(names))
	remote := make([]*Mount, len(names))
	access.User.run(func(became bool) {
		limited := Access{NoLinks: access.NoLinks, public: !became}
		for i, name := range names {
			var handle int
			handle, remote[i], errs[i] = r.find(name, limited)
			if handle >= 0 {
				files[i], errs[i] = reopen(handle, name)
			}
		}
	})
	for i, mount := range remote {
		if mount != nil {
			files[i], errs[i] = mount.open(request{Name: names[i], Access: access}, r.FD)
		}
	}
	return files, errs
}

// List returns the names in a local folder, or the first of them.
func (r Root) List(user *User, dir string) (names []string) {
	const most = 1 << 16
	user.run(func(became bool) {
		handle, _, _ := r.find(dir, Access{public: !became})
		if handle < 0 {
			return
		}
		defer func() { _ = unix.Close(handle) }()
		if fd, err := unix.Openat(handle, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
			folder := os.NewFile(uintptr(fd), dir)
			names, _ = folder.Readdirnames(most)
			_ = folder.Close()
		}
	})
	return names
}

func (r Root) open(name string, access Access) (*File, error) {
	handle, mount, err := r.find(name, access)
	switch {
	case err != nil:
		return nil, err
	case mount != nil:
		return mount.open(request{Name: name, Access: access}, r.FD)
	}
	return reopen(handle, name)
}

// find returns an O_PATH descriptor, or else -1 and the remote mount that the path leads into.
func (r Root) find(name string, access Access) (handle int, remote *Mount, err error) {
	// Cleaning a path removes "..", which is right only if no link comes before it.
	if !strings.Contains(name, "..") || access.NoLinks {
		clean := path.Join("/", name)
		remote = r.remoteAt(clean)
		if remote != nil {
			return -1, remote, nil
		}
		handle, err = r.withoutLinks(clean, access.public)
		if !errors.Is(err, unix.ELOOP) || access.NoLinks {
			return handle, nil, err
		}
	}
	links := &resolver{root: r}
	resolved, err := securejoin.SecureJoinVFS("/", name, links)
	if links.remote != nil {
		return -1, links.remote, nil
	}
	if err != nil {
		return -1, nil, err
	}
	// A link that has appeared since is refused.
	handle, err = r.withoutLinks(resolved, access.public)
	return handle, nil, err
}

func (r Root) remoteAt(name string) *Mount { return r.Mounts.remoteAt(path.Join("/", r.Path, name)) }

// A resolver shows securejoin the files of a root, and stops short of a remote mount.
type resolver struct {
	root   Root
	remote *Mount
}

func (r *resolver) Lstat(name string) (fs.FileInfo, error) {
	r.remote = r.root.remoteAt(name)
	if r.remote != nil {
		return nil, unix.EREMOTE
	}
	return os.Lstat(descriptorPath(r.root.FD) + path.Clean(name))
}

func (r *resolver) Readlink(name string) (string, error) {
	return os.Readlink(descriptorPath(r.root.FD) + path.Clean(name))
}

// withoutLinks opens a clean path. It fails with ELOOP at any link.
func (r Root) withoutLinks(name string, public bool) (int, error) {
	if !public {
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS}
		// Linux before 5.6, gVisor and some seccomp profiles refuse the call.
		handle, err := unix.Openat2(r.FD, name, &how)
		if !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.EPERM) {
			return handle, err
		}
	}
	dir := r.FD
	for part := range strings.SplitSeq("."+strings.TrimSuffix(name, "/"), "/") {
		next, err := step(dir, part, public)
		if dir != r.FD {
			_ = unix.Close(dir)
		}
		if err != nil {
			return -1, err
		}
		dir = next
	}
	return dir, nil
}

func step(dir int, part string, public bool) (int, error) {
	handle, err := unix.Openat(dir, part, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(handle, &stat)
	kind := stat.Mode & unix.S_IFMT
	needed := uint32(0o444)
	if kind == unix.S_IFDIR {
		needed = 0o111
	}
	switch {
	case err != nil:
	case kind == unix.S_IFLNK:
		err = unix.ELOOP
	case public && stat.Mode&needed != needed:
		err = unix.EACCES
	default:
		return handle, nil
	}
	_ = unix.Close(handle)
	return -1, err
}

// OpenLink opens the regular file behind one of /proc's links. remote is the file's mount, or nil if that is local.
func OpenLink(dir int, name string, remote *Mount) (*File, error) {
	if remote != nil {
		return remote.open(request{Name: name, Link: true}, dir)
	}
	handle, err := unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return reopen(handle, name)
}

func descriptorPath(fd int) string { return procfs.Self().Descriptor(fd).Name }

// reopen looks before it opens, since merely opening a device or a FIFO can block or do harm.
func reopen(handle int, name string) (*File, error) {
	defer func() { _ = unix.Close(handle) }()
	var stat unix.Stat_t
	var system unix.Statfs_t
	if err := errors.Join(unix.Fstat(handle, &stat), unix.Fstatfs(handle, &system)); err != nil {
		return nil, err
	}
	switch system.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC:
		return nil, errNotRegular
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errNotRegular
	}
	// O_NONBLOCK declines to wait for a lease.
	fd, err := unix.Open(descriptorPath(handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// Left set, O_NONBLOCK would make package os start its poller.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	return Local(os.NewFile(uintptr(fd), name), nil)
}
