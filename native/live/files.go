package live

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/confined"
)

// files finds a process's files, for the length of one reading.
type files struct {
	*Process
	own confined.OwnRoot

	lock       sync.Mutex
	mountsText string
	mounts     *confined.Mounts
	// remote has the answer for each device.
	remote map[uint64]*confined.Mount

	user        func() *confined.User
	pagemapOnce sync.Once
	pagemap     *os.File
}

// Files is for [native.NewSpace], which reads through it only the parts that it needs of a file on a network mount.
func (p *Process) Files() confined.Source[native.Mapping] {
	p.openRoot()
	return &files{Process: p, user: sync.OnceValue(p.fileUser)}
}

func (f *files) Close() {
	f.own.Close()
	_ = f.pagemap.Close()
}

// openRegular opens the start of the file behind one of a thread's links.
func (d directory) openRegular(name string) (*os.File, error) {
	const start = 4096
	target, _ := d.readlink(name)
	rootPath, _ := d.readlink(path.Dir(name) + "/root")
	table, _ := d.read(path.Dir(name)+"/mountinfo", nil)
	dir, err := unix.Openat(d.fd(), path.Dir(name)+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(dir) }()
	root, target := confined.Root{FD: dir, Mounts: confined.ParseMounts(string(table), dir)}, below(rootPath, target)
	remote := root.Remote(target)
	// A mount that has been detached is known only by its device.
	var stat unix.Statx_t
	if remote == nil && unix.Statx(d.fd(), name, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &stat) == nil {
		remote = root.RemoteFile(target, unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino)
	}
	file, err := confined.OpenLink(d.fd(), name, remote)
	if err != nil {
		return nil, err
	}
	return file.Detach(start)
}

func (p *Process) openRoot() {
	p.rootOnce.Do(func() {
		p.root, _ = openDirectory(fmt.Sprintf("/proc/%d/task/%s", p.info.PID, p.path("root")))
		p.rootPath, _ = p.tasks.readlink(p.path("root"))
	})
}

// below turns a path from /proc, which includes any chroot, into the one that the target uses.
func below(root, name string) string {
	if rest, found := strings.CutPrefix(name+"/", root+"/"); found && root != "/" {
		return path.Join("/", rest)
	}
	return name
}

func (f *files) targetRoot() confined.Root {
	f.lock.Lock()
	defer f.lock.Unlock()
	if f.mounts == nil {
		f.readMounts()
	}
	return confined.Root{FD: f.root.fd(), Mounts: f.mounts}
}

// readMounts keeps the table that it has once the process has gone.
func (f *files) readMounts() {
	text, _ := f.tasks.read(f.path("mountinfo"), nil)
	if f.mounts == nil || len(text) > 0 && string(text) != f.mountsText {
		f.mountsText = string(text)
		f.mounts, f.remote = confined.ParseMounts(f.mountsText, f.root.fd()), map[uint64]*confined.Mount{}
	}
}

func (f *files) Remote(m native.Mapping) *confined.Mount {
	if m.Inode == 0 || isSharedMemory(m) {
		return nil
	}
	f.lock.Lock()
	defer f.lock.Unlock()
	remote, known := f.remote[m.Device]
	if !known {
		if f.mounts == nil || !f.mounts.Has(m.Device) {
			f.readMounts() // it may have been mounted since
		}
		remote = confined.Root{FD: f.root.fd(), Mounts: f.mounts}.RemoteFile(below(f.rootPath, m.Path), m.Device, m.Inode)
		f.remote[m.Device] = remote
	}
	return remote
}

// isSharedMemory is true of what has an inode on one of the kernel's own mounts, which are not listed.
func isSharedMemory(m native.Mapping) bool {
	for _, prefix := range []string{"/memfd:", "/SYSV", "/dev/zero", "/anon_hugepage", "/[aio]", "/dmabuf:"} {
		if strings.HasPrefix(m.Path, prefix) {
			return true
		}
	}
	return !path.IsAbs(m.Path)
}

func (f *files) Resident(addr uint64, pages int) []bool {
	const entrySize, presentOrSwapped = 8, 3 << 62
	f.pagemapOnce.Do(func() {
		if fd, err := f.tasks.open(f.path("pagemap")); err == nil {
			f.pagemap = os.NewFile(uintptr(fd), "pagemap")
		}
	})
	entries := make([]byte, pages*entrySize)
	if _, err := f.pagemap.ReadAt(entries, int64(addr/uint64(os.Getpagesize())*entrySize)); err != nil {
		return nil
	}
	resident := make([]bool, pages)
	for i := range resident {
		resident[i] = binary.LittleEndian.Uint64(entries[i*entrySize:])&presentOrSwapped != 0
	}
	return resident
}

// Mapped needs no change of user: it gives only a file that the target has already been let open.
func (f *files) Mapped(m native.Mapping) (*confined.File, error) {
	remote, exact := f.Remote(m), confined.Access{NoLinks: true}
	// This is exact, but needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
	link := fmt.Sprintf("/proc/%d/map_files/%x-%x", f.thread(), uint64(m.Start), uint64(m.End))
	if file, err := confined.OpenLink(f.tasks.fd(), link, remote); err == nil || confined.Unanswered(err) {
		return file, err
	}
	candidates := []func() (*confined.File, error){
		func() (*confined.File, error) { return f.targetRoot().Open(below(f.rootPath, m.Path), exact) },
		func() (*confined.File, error) {
			if m.Path != f.info.Executable && !m.Stale {
				return nil, os.ErrNotExist
			}
			return confined.OpenLink(f.tasks.fd(), f.path("exe"), cmp.Or(remote, f.targetRoot().Remote(below(f.rootPath, f.info.Executable))))
		},
		// A library that was loaded before a chroot.
		func() (*confined.File, error) { return f.own.Get().Open(m.Path, exact) },
	}
	var firstErr error
	for i, open := range candidates {
		file, err := open()
		if err == nil {
			// Overlay and btrfs mounts report another device than /proc does, so trust that only outside the root.
			if file.Inode == m.Inode && (file.Device == m.Device || i == 0 && !m.Stale || i == 1 && m.Path == f.info.Executable) {
				return file, nil
			}
			_ = file.Close()
			err = errors.New("another file is now at its path")
		}
		firstErr = cmp.Or(firstErr, err)
	}
	switch {
	case confined.Unanswered(firstErr):
		return nil, firstErr
	case m.Stale:
		return nil, errors.New("the file has been deleted or replaced since it was loaded, and only root can still open it")
	}
	return nil, fmt.Errorf("cannot open the file: %w", firstErr)
}

func (f *files) Debug(name string) (*confined.File, error) {
	access := confined.Access{User: f.user()}
	file, err := f.targetRoot().Open(below(f.rootPath, name), access)
	if err != nil && !confined.Unanswered(err) && strings.HasPrefix(path.Clean(name), "/usr/lib/debug/") {
		return f.own.Get().Open(path.Clean(name), access)
	}
	return file, err
}

func (f *files) Sources(names []string) ([]*os.File, []error) {
	cwd, _ := f.tasks.readlink(f.path("cwd"))
	return f.targetRoot().OpenSources(f.user(), below(f.rootPath, cwd), names)
}

func (p *Process) fileUser() *confined.User {
	user := &confined.User{UID: p.status.uids[3], GID: p.status.gids[3], Groups: p.status.groups}
	// Capabilities in another user namespace are worth less than they seem.
	own, _ := os.Readlink("/proc/self/ns/user")
	if theirs, _ := p.tasks.readlink(p.path("ns/user")); theirs == own {
		user.Capabilities = p.status.effective
	}
	return user
}

// OpenMapped opens the file behind a mapping, also if it has been deleted or is in a container.
// Of a file on a network or FUSE mount, it and the other two return a copy.
func (p *Process) OpenMapped(m native.Mapping) (*os.File, error) {
	files := p.Files()
	defer files.Close()
	file, err := files.Mapped(m)
	if err != nil {
		return nil, err
	}
	return file.Detach(math.MaxInt64)
}

// OpenDebug looks in the target's root, then in ours, with no more rights than the target has.
// The caller checks that the file is the right one.
func (p *Process) OpenDebug(name string) (*os.File, error) {
	files := p.Files()
	defer files.Close()
	file, err := files.Debug(name)
	if err != nil {
		return nil, err
	}
	return file.Detach(math.MaxInt64)
}

// OpenSources opens files with no more rights than the target has. A program
// chooses its own file names, and could otherwise have root print /etc/shadow.
func (p *Process) OpenSources(names []string) []*os.File {
	files := p.Files()
	defer files.Close()
	sources, _ := files.Sources(names)
	return sources
}
