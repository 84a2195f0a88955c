// Package core is a [native.Target] for a core file. It reads only the parts
// that are asked for, so a large core costs no more than a small one. It opens the files that a core names, with no more
// rights than the core's user has, and writes only a temporary copy of a compressed or piped core.
//
// Begin reading at [OpenContext]. layout.go and notes.go parse the core, memory.go reads from it, and files.go finds
// the mapped files.
package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/trampoline"
)

// DefaultMaxSize is the default for [Options.MaxSize].
const DefaultMaxSize = 64 << 30

// Options say where to find the files that a core refers to. Every candidate is
// checked against what the core records of the original.
type Options struct {
	// Executable is tried first for the main program.
	Executable string
	// Sysroot is a copy of the file system on which the process ran.
	Sysroot string
	// LibPaths are folders that hold libraries under their own names.
	LibPaths []string
	// Fetch, if set, is the last resort. It writes the "executable" or the "debuginfo" of a build id.
	Fetch func(into *os.File, buildID, kind string) error

	// MaxSize limits a core that must be copied to a temporary file, because it is compressed or piped.
	MaxSize uint64
	// Progress, if set, is called during such a copy.
	Progress func(done, total uint64)
}

// A File is an open core file.
type File struct {
	truncated bool

	options Options
	data    io.ReaderAt
	size    uint64
	owner   int // of the core file, or -1
	closers []io.Closer

	notes
	segments []segment
	mappings []native.Mapping
	info     native.Process
	workDir  string

	own      confined.OwnRoot
	root     confined.Root // the sysroot, or our own
	libPaths []libPath
	user     func() *confined.User

	// lock guards closers.
	lock     sync.Mutex
	files    map[string]*mappedFile
	warnings work.Warnings
}

var _ native.Target = (*File)(nil)

// Open reads a core, which may be compressed. input must stay open until Close.
// If input is not a core, the error says what the file is instead, and what to do.
func Open(input *os.File, options Options) (*File, error) {
	return OpenContext(context.Background(), input, options)
}

// OpenContext is [Open], which gives up unpacking when ctx ends.
func OpenContext(ctx context.Context, input *os.File, options Options) (_ *File, err error) {
	f := &File{options: options, owner: -1, files: map[string]*mappedFile{}}
	f.user = sync.OnceValue(f.findUser)
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	if err := errors.Join(f.openRoot(), f.checkExecutable()); err != nil {
		return nil, err
	}
	if err := f.attach(ctx, input); err != nil {
		return nil, err
	}
	return f, f.parse()
}

func (f *File) parse() error {
	layout, err := readLayout(io.NewSectionReader(f.data, 0, int64(f.size)))
	if err != nil {
		return err
	}
	f.info.Arch = layout.arch
	f.segments = layout.loads
	truncation := f.describeTruncation(layout.size)
	if err := f.readNotes(layout.notes); err != nil {
		return err
	}
	switch {
	case len(f.threads) == 0 && truncation != "":
		return fmt.Errorf("%s, and with it the registers of every thread", truncation)
	case len(f.threads) == 0:
		return errors.New("the core is damaged: it records no thread")
	case truncation != "":
		f.warnings.Addf("%s", truncation)
		f.truncated = true
	}
	f.buildMappings()
	f.describeProcess()
	return nil
}

func (f *File) describeTruncation(fullSize uint64) string {
	if f.size >= fullSize {
		return ""
	}
	// The kernel writes whole pages up to the limit, and ulimit counts in blocks.
	cause := "a full disk, a size limit or an interrupted copy"
	if f.size%512 == 0 {
		cause = "a core size limit (ulimit -c, or systemd's ProcessSizeMax) or a full disk"
	}
	missing := fullSize - f.size
	return fmt.Sprintf("the core is truncated, probably by %s: %s of %s (%.0f%%) is missing", cause, Size(missing),
		Size(fullSize), 100*float64(missing)/float64(fullSize))
}

// A Size is a number of bytes that prints in a unit that suits it.
type Size uint64

func (s Size) String() string {
	value := float64(s)
	units := []string{"KB", "MB", "GB", "TB"}
	if s < 1024 {
		return fmt.Sprintf("%d bytes", uint64(s))
	}
	for value /= 1024; value >= 1024 && len(units) > 1; value /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %s", value, units[0])
}

// Close releases the temporary file, and all else that was opened for the core.
func (f *File) Close() {
	f.lock.Lock()
	defer f.lock.Unlock()
	for _, closer := range f.closers {
		_ = closer.Close()
	}
	f.own.Close()
}

func (f *File) closeLater(closer io.Closer) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.closers = append(f.closers, closer)
}

// Warnings returns what has been found wrong with the core and its files so far.
func (f *File) Warnings() []string { return f.warnings.List() }

// Truncated reports whether the end of the core is missing.
func (f *File) Truncated() bool { return f.truncated }

// Process describes the process as it was when it was dumped.
func (f *File) Process() native.Process { return f.info }

// Mappings returns the address space.
func (f *File) Mappings() ([]native.Mapping, error) { return f.mappings, nil }

// Threads returns the thread ids, the main thread's first. They are those of the process's own pid namespace.
func (f *File) Threads() ([]int, error) {
	tids := make([]int, 0, len(f.threads))
	for tid := range f.threads {
		if tid != f.info.PID {
			tids = append(tids, tid)
		}
	}
	slices.Sort(tids)
	if _, found := f.threads[f.info.PID]; found {
		tids = slices.Insert(tids, 0, f.info.PID)
	}
	return tids, nil
}

// Observe calls read with a thread's registers.
func (f *File) Observe(tid int, _ native.Effort, read func(native.Thread)) error {
	noted, found := f.threads[tid]
	if !found {
		return native.ErrGone
	}
	thread := *noted
	f.info.Arch.FindSyscall(&thread, f)
	read(trampoline.Outside(f.info.Arch, f, thread))
	return nil
}

// Identify returns tid, which is already the thread's own id.
func (f *File) Identify(tid int) int { return tid }

// ThreadName returns nothing, as a core does not record the names.
func (f *File) ThreadName(int) string { return "" }
