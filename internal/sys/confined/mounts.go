package confined

import (
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// A Mount is one line of a mountinfo file.
type Mount struct {
	point  string
	device uint64
	// remote is set if a server or a daemon has to answer for its files.
	remote bool
}

// Mounts are the mounts that one process sees. A nil table has only local mounts.
type Mounts struct {
	all       []Mount
	anyRemote bool
}

// isLocal lists the file systems that the kernel serves alone. Any other file system may stop answering.
func isLocal(kind string) bool {
	switch kind {
	case "ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "squashfs", "erofs", "vfat", "exfat", "ntfs3",
		"iso9660",
		"overlay", "tmpfs", "ramfs", "rootfs", "devtmpfs", "hugetlbfs", "proc", "sysfs", "devpts", "mqueue", "cgroup", "cgroup2", "nsfs",
		"bpf", "debugfs", "tracefs", "securityfs", "selinuxfs", "configfs", "pstore", "efivarfs", "fusectl", "binfmt_misc":
		return true
	}
	return false
}

// An OwnRoot is this process's root, which is opened on first use.
type OwnRoot struct {
	once sync.Once
	dir  *os.File
	root Root
}

// Get returns the root.
func (o *OwnRoot) Get() Root {
	o.once.Do(func() {
		o.dir, _ = os.OpenFile("/", unix.O_PATH|unix.O_DIRECTORY, 0)
		o.root = Root{FD: int(o.dir.Fd()), Mounts: NewMounts(procfs.Self().Mounts(), int(o.dir.Fd()))}
	})
	return o.root
}

// Close releases it.
func (o *OwnRoot) Close() {
	o.once.Do(func() { o.root.FD = -1 })
	_ = o.dir.Close()
}

// NewMounts takes the mounts of a process whose root is the directory root, or -1.
func NewMounts(listed []procfs.Mount, root int) *Mounts {
	m := &Mounts{}
	for _, mount := range listed {
		m.add(Mount{mount.Point, mount.Device, !isLocal(mount.Kind)})
	}
	for i, mount := range listed {
		for _, layer := range mount.Layers {
			m.all[i].remote = m.all[i].remote || m.remoteAt(layer) != nil
		}
	}
	// After a chroot, the mount that holds the root is not listed.
	if root >= 0 && !slices.ContainsFunc(m.all, func(mount Mount) bool { return mount.point == "/" }) {
		var stat unix.Statx_t
		_ = unix.Statx(root, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, 0, &stat)
		m.add(Mount{"/", unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Dev_major == 0})
	}
	return m
}

// Has reports whether a device is listed.
func (m *Mounts) Has(device uint64) bool {
	return slices.ContainsFunc(m.all, func(mount Mount) bool { return mount.device == device })
}

func (m *Mounts) add(mount Mount) {
	m.all = append(m.all, mount)
	m.anyRemote = m.anyRemote || mount.remote
}

// remoteAt returns the innermost remote mount that a clean path passes through. A local mount below a remote mount does
// not help, as the way there is looked up too. Of two mounts at one place, the later hides the earlier.
func (m *Mounts) remoteAt(name string) (found *Mount) {
	if m == nil || !m.anyRemote {
		return nil
	}
	for i := range m.all {
		mount := &m.all[i]
		rest, below := strings.CutPrefix(name, strings.TrimSuffix(mount.point, "/"))
		switch {
		case !below || rest != "" && rest[0] != '/':
		case mount.remote && (found == nil || len(mount.point) >= len(found.point)):
			found = mount
		case found != nil && mount.point == found.point:
			found = nil
		}
	}
	return found
}

// Remote returns the remote mount that a path from the kernel is on, or nil.
func (r Root) Remote(name string) *Mount { return r.remoteAt(name) }

// RemoteFile is Remote for a file whose device is known, and which may no longer be at its path.
func (r Root) RemoteFile(name string, device, inode uint64) *Mount {
	for i := range r.Mounts.all {
		mount := &r.Mounts.all[i]
		if mount.device != device {
			continue
		}
		if mount.remote {
			return mount
		}
		return nil
	}
	if unix.Major(device) != 0 {
		return nil
	}
	// Btrfs and overlays use devices that are not listed. So does a mount that was detached because it hung.
	handle, remote, _ := r.find(name, Access{NoLinks: true})
	if handle >= 0 {
		defer func() { _ = unix.Close(handle) }()
		var stat unix.Stat_t
		if unix.Fstat(handle, &stat) == nil && stat.Ino == inode {
			return nil
		}
	}
	if remote != nil {
		return remote
	}
	return &Mount{device: device, remote: true}
}
