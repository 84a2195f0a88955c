package live

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/confined"
)

func (d directory) openRegular(name string) (*os.File, error) { return confined.Open(d.fd(), name) }

func (p *Process) openRoot() {
	p.rootOnce.Do(func() {
		p.root, _ = openDirectory(fmt.Sprintf("/proc/%d/task/%s", p.info.PID, p.path("root")))
		p.rootPath, _ = p.tasks.readlink(p.path("root"))
	})
}

// insideRoot turns a path from /proc, which includes any chroot, into the one that the target uses.
func (p *Process) insideRoot(name string) string {
	p.openRoot()
	if rest, found := strings.CutPrefix(name+"/", p.rootPath+"/"); found && p.rootPath != "/" {
		return path.Join("/", rest)
	}
	return name
}

func (p *Process) openInRoot(name string) (*os.File, error) {
	p.openRoot()
	return confined.InRoot(p.root.fd(), name)
}

// OpenMapped opens the file behind a mapping, also if it has been deleted or is in a container.
func (p *Process) OpenMapped(m native.Mapping) (*os.File, error) {
	// This is exact, but needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
	link := fmt.Sprintf("/proc/%d/map_files/%x-%x", p.thread(), uint64(m.Start), uint64(m.End))
	if file, err := confined.Open(unix.AT_FDCWD, link); err == nil {
		return file, nil
	}
	candidates := []func() (*os.File, error){
		func() (*os.File, error) { return p.openInRoot(p.insideRoot(m.Path)) },
		func() (*os.File, error) { return p.tasks.openRegular(p.path("exe")) },
		// A library that was loaded before a chroot.
		func() (*os.File, error) { return confined.Open(unix.AT_FDCWD, m.Path) },
	}
	var firstErr error
	for i, open := range candidates {
		file, err := open()
		if err == nil {
			var stat unix.Stat_t
			// Overlay and btrfs mounts report another device than /proc does, so trust that only outside the root.
			if unix.Fstat(int(file.Fd()), &stat) == nil && stat.Ino == m.Inode && (stat.Dev == m.Device || i == 0 && !m.Stale || i == 1 && m.Path == p.info.Executable) {
				return file, nil
			}
			_ = file.Close()
			err = errors.New("another file is now at its path")
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	if m.Stale {
		return nil, errors.New("the file has been deleted or replaced since it was loaded, and only root can still open it")
	}
	return nil, fmt.Errorf("cannot open the file: %w", firstErr)
}

// OpenDebug looks in the target's root, then in ours. The caller checks that the file is the right one.
func (p *Process) OpenDebug(name string) (*os.File, error) {
	file, err := p.openInRoot(p.insideRoot(name))
	if err != nil && strings.HasPrefix(path.Clean(name), "/usr/lib/debug/") {
		return confined.Open(unix.AT_FDCWD, path.Clean(name))
	}
	return file, err
}

// OpenSources opens files with no more rights than the target has. A program
// chooses its own file names, and could otherwise have root print /etc/shadow.
func (p *Process) OpenSources(names []string) []*os.File {
	cwd, _ := p.tasks.readlink(p.path("cwd"))
	cwd = p.insideRoot(cwd)
	user := confined.User{UID: p.status.uids[3], GID: p.status.gids[3], Groups: p.status.groups}
	// Capabilities in another user namespace are worth less than they seem.
	own, _ := os.Readlink("/proc/self/ns/user")
	if theirs, _ := p.tasks.readlink(p.path("ns/user")); theirs == own {
		user.Capabilities = p.status.effective
	}
	return user.OpenAll(p.root.fd(), cwd, names)
}
