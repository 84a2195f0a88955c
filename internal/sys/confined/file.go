package confined

import (
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// A File is an open regular file. A file on a remote mount is held and read by a helper process.
type File struct {
	Name string
	Info
	// Local is nil for a remote file.
	Local *os.File

	helper *helper
	handle int
}

// Info is what a file's inode said when it was opened.
type Info struct {
	Device, Inode uint64
	Size          int64
	// Modified can be set at will, and Changed cannot. Born is zero if it is not known.
	Modified, Changed, Born time.Time
}

// A Source has the files of one target, whose mappings are of type M.
type Source[M any] interface {
	// Mapped opens the very file behind a mapping.
	Mapped(M) (*File, error)
	// Debug opens a path at which debug information may be installed.
	Debug(name string) (*File, error)
	// Sources opens files from the target's working directory, as [Root.OpenSources] does.
	Sources(names []string) ([]*os.File, []error)
	// Remote returns the mount that a read of the mapping's memory may wait for, or nil.
	Remote(M) *Mount
	// Resident reports for each of some pages whether it can be read without its file. It is nil if that is not known.
	Resident(addr uint64, pages int) []bool
	Close()
}

// Local takes over a file that has just been opened, or passes on the error.
func Local(file *os.File, err error) (*File, error) {
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		_ = file.Close()
		return nil, err
	}
	info := Info{Device: stat.Dev, Inode: stat.Ino, Size: stat.Size, Modified: time.Unix(stat.Mtim.Unix()),
		Changed: time.Unix(stat.Ctim.Unix())}
	var more unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &more) == nil && more.Mask&unix.STATX_BTIME != 0 {
		info.Born = time.Unix(more.Btime.Sec, int64(more.Btime.Nsec))
	}
	return &File{Name: file.Name(), Info: info, Local: file}, nil
}

// ReadAt fails with an error that [Unanswered] recognises if the file's mount has stopped answering.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if f.Local != nil {
		return f.Local.ReadAt(p, offset)
	}
	for n < len(p) {
		_, data, err := f.helper.ask(request{Handle: f.handle, Offset: offset + int64(n), Size: min(len(p)-n, maxRead)}, -1)
		if err != nil {
			return n, err
		}
		if len(data) == 0 {
			return n, io.EOF
		}
		n += copy(p[n:], data)
	}
	return n, nil
}

// Close never waits for a mount.
func (f *File) Close() error {
	if f.Local != nil {
		return f.Local.Close()
	}
	f.helper.tell(request{Handle: f.handle, Close: true})
	return nil
}

// Detach exchanges the file for a file that cannot hang. That is the file itself if it is local, or else a copy of its
// first limit bytes.
func (f *File) Detach(limit int64) (*os.File, error) {
	if f.Local != nil {
		return f.Local, nil
	}
	defer func() { _ = f.Close() }()
	return f.Copy(limit)
}

// Copy returns a file in memory with the first limit bytes, and the time of modification.
func (f *File) Copy(limit int64) (*os.File, error) {
	fd, err := unix.MemfdCreate("pystackx", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), f.Name)
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(f, 0, min(f.Size, limit))); err != nil {
		_ = file.Close()
		return nil, err
	}
	_ = os.Chtimes(descriptorPath(fd), f.Modified, f.Modified)
	return file, nil
}

// OpenSources opens files as a user, and detaches them. Relative names start at cwd. A file that cannot be opened is nil.
func (r Root) OpenSources(user *User, cwd string, names []string) ([]*os.File, []error) {
	const maxSource = 16 << 20
	absolute := make([]string, len(names))
	for i, name := range names {
		absolute[i] = name
		if !path.IsAbs(name) {
			absolute[i] = cwd + "/" + name
		}
	}
	files, errs := r.openAll(absolute, Access{User: user})
	sources := make([]*os.File, len(names))
	for i, file := range files {
		if file != nil {
			sources[i], errs[i] = file.Detach(maxSource)
		}
	}
	return sources, errs
}
