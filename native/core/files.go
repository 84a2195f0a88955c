package core

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

const debugRoot = "/usr/lib/debug/"

type mappedFile struct {
	header native.Addr // where its first page is mapped

	once sync.Once
	file *confined.File
	// again opens the file that was found once more.
	again opener
	err   error
}

type opener func() (*confined.File, error)

func (f *File) openRoot() error {
	f.root = f.own.Get()
	if f.options.Sysroot != "" {
		var err error
		if f.root, err = f.openFolder(f.options.Sysroot); err != nil {
			return fmt.Errorf("cannot use the sysroot: %w", err)
		}
	}
	for _, dir := range f.options.LibPaths {
		root, err := f.openFolder(dir)
		var entries []os.DirEntry
		if err == nil {
			entries, err = os.ReadDir(dir)
		}
		if err != nil {
			f.warnings.Addf("cannot use the library path: %v", err)
			continue
		}
		f.libPaths = append(f.libPaths, libPath{root, entries})
	}
	return nil
}

// A libPath is a folder that our own user has named.
type libPath struct {
	confined.Root
	entries []os.DirEntry
}

func (f *File) openFolder(name string) (confined.Root, error) {
	if _, err := f.openOwn(name + "/."); confined.Unanswered(err) {
		return confined.Root{}, fmt.Errorf("%s: %w", name, err)
	}
	dir, err := os.OpenFile(name, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return confined.Root{}, err
	}
	f.closeLater(dir)
	place := procfs.Self().Descriptor(int(dir.Fd())).Path()
	return confined.Root{FD: int(dir.Fd()), Path: place, Mounts: f.own.Get().Mounts}, nil
}

func (f *File) checkExecutable() error {
	if f.options.Executable == "" {
		return nil
	}
	file, err := f.openOwn(f.options.Executable)
	if err != nil {
		return fmt.Errorf("cannot open the executable %s: %w", f.options.Executable, err)
	}
	return file.Close()
}

// openOwn opens a path that our own user has given. The path may be one of /proc's links.
func (f *File) openOwn(name string) (*confined.File, error) {
	absolute := name
	if !path.IsAbs(name) {
		cwd, _ := unix.Getwd()
		absolute = cwd + "/" + name
	}
	file, err := f.own.Get().Open(absolute, confined.Access{})
	if procfs.Contains(absolute) && !confined.Unanswered(err) {
		if err == nil {
			_ = file.Close()
		}
		file, err = confined.OpenLink(unix.AT_FDCWD, name, nil)
	}
	if err == nil {
		file.Name = name
	}
	return file, err
}

// openAsUser opens a path that the core has given.
func (f *File) openAsUser(root confined.Root, name string) (*confined.File, error) {
	return root.Open(name, confined.Access{User: f.user()})
}

// openInLibPath has our own rights inside the folder, and only the rights of the core's user where a link leads out of
// the folder.
func (f *File) openInLibPath(dir libPath, name string) (*confined.File, error) {
	if file, err := dir.Open(name, confined.Access{}); err == nil {
		return file, nil
	}
	return f.openAsUser(f.own.Get(), path.Join(dir.Path, path.Join("/", name)))
}

// files is the [File] as a source of files.
type files struct{ *File }

// Files is for [native.NewSpace], which reads through it only the parts that it needs of a file on a network mount.
func (f *File) Files() confined.Source[native.Mapping] { return files{f} }

func (files) Remote(native.Mapping) *confined.Mount { return nil }
func (files) Resident(uint64, int) []bool           { return nil }
func (files) Close()                                {}

func (f files) Mapped(m native.Mapping) (*confined.File, error) {
	file, err := f.find(m.Path)
	switch {
	case err != nil:
		return nil, err
	case file.Local == nil:
		return f.files[m.Path].again()
	}
	fd, err := unix.FcntlInt(file.Local.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return confined.Local(os.NewFile(uintptr(fd), file.Name), nil)
}

// OpenMapped finds the file behind a mapping, and never returns a file of another build. For a file on a network or
// FUSE mount it returns a copy, as OpenDebug and OpenSources do.
func (f *File) OpenMapped(m native.Mapping) (*os.File, error) { return detach(files{f}.Mapped(m)) }

func detach(file *confined.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	return file.Detach(math.MaxInt64)
}

func (f *File) find(name string) (*confined.File, error) {
	mapped := f.files[name]
	if mapped == nil {
		return nil, os.ErrNotExist
	}
	mapped.once.Do(func() {
		mapped.file, mapped.err = f.search(name)
		if mapped.err == nil {
			f.closeLater(mapped.file)
		}
	})
	return mapped.file, mapped.err
}

func (f *File) search(name string) (*confined.File, error) {
	original := f.firstPage(name)
	var mismatch, refusal error
	for _, open := range f.candidates(name, original) {
		file, err := open()
		if err == nil {
			if err = f.verify(file, name, original); err == nil {
				f.files[name].again = open
				return file, nil
			}
			_ = file.Close()
		}
		switch {
		case confined.Unanswered(err):
			refusal = err
		case errors.Is(err, os.ErrPermission):
			refusal = cmp.Or(refusal, errors.New("the core's user may not read the file (name its folder with --lib-path)"))
		case file != nil:
			if file.Name == f.options.Executable {
				f.warnings.Addf("%s is not the program that was dumped (%s), and is not used: %v", file.Name, name, err)
			}
			mismatch = cmp.Or(mismatch, fmt.Errorf("the file that was found is not the one that was loaded, and is not used: %w", err))
		}
	}
	if err := cmp.Or(mismatch, refusal); err != nil {
		return nil, err
	}
	if original != nil && original.BuildID() != nil {
		return nil, fmt.Errorf("the file is missing (build id %x; see --sysroot, --lib-path and --debuginfod)",
			original.BuildID())
	}
	return nil, errors.New("the file is missing (see --sysroot and --lib-path)")
}

func (f *File) candidates(name string, original *elfmap.File) (all []opener) {
	inLibPath := func(dir libPath, name string) {
		all = append(all, func() (*confined.File, error) { return f.openInLibPath(dir, name) })
	}
	inRoot := func(root confined.Root, name string) {
		all = append(all, func() (*confined.File, error) { return f.openAsUser(root, name) })
	}
	if name == f.info.Executable && f.options.Executable != "" {
		all = append(all, func() (*confined.File, error) { return f.openOwn(f.options.Executable) })
	}
	for _, dir := range f.libPaths {
		inLibPath(dir, path.Base(name))
	}
	inRoot(f.root, name)
	// The rest are long shots, worth taking only if the core can tell a wrong file.
	if original == nil {
		return all
	}
	if stem, _, isLibrary := strings.Cut(path.Base(name), ".so"); isLibrary {
		for _, dir := range f.libPaths {
			for _, entry := range dir.entries {
				if strings.HasPrefix(entry.Name(), stem+".so") { // as ldd names it
					inLibPath(dir, entry.Name())
				}
			}
		}
	}
	if f.options.Sysroot != "" {
		// A copy of the files that ldd lists has them under /lib, which the kernel calls /usr/lib.
		inRoot(f.root, strings.TrimPrefix(name, "/usr"))
		inRoot(f.own.Get(), name)
	}
	if id := original.BuildID(); id != nil {
		all = append(all, func() (*confined.File, error) {
			return confined.Local(f.fetch(hex.EncodeToString(id), "executable"))
		})
	}
	return all
}

// verify compares build ids. If there is none it compares the first page, which holds the layout of the whole file.
func (f *File) verify(file *confined.File, name string, original *elfmap.File) error {
	page := make([]byte, pageSize)
	n, err := file.ReadAt(page, 0)
	if confined.Unanswered(err) {
		return err
	}
	candidate, err := elfmap.Parse(page[:n])
	switch {
	case original == nil:
	case err != nil:
		return err
	case original.BuildID() != nil:
		if !bytes.Equal(original.BuildID(), candidate.BuildID()) {
			return fmt.Errorf("its build id is %x, not %x", candidate.BuildID(), original.BuildID())
		}
		return nil
	default:
		// Stripping changes the ELF header, and whatever follows the first segment.
		end := min(uint64(n), uint64(len(original.Data)), original.FirstLoadSize())
		if end < headerSize || !bytes.Equal(page[headerSize:end], original.Data[headerSize:end]) {
			return errors.New("it has no build id, and its first page differs")
		}
	}
	isAtOriginalPath := file.Name == name && f.options.Sysroot == ""
	isNewer := !f.info.Dumped.IsZero() && file.Modified.After(f.info.Dumped)
	if isAtOriginalPath && isNewer {
		f.warnings.Addf("%s is newer than the core, which has no build id for it; if it was rebuilt, its frames are wrong", name)
	}
	return nil
}

func (f *File) fetch(buildID, kind string) (*os.File, error) {
	if f.options.Fetch == nil {
		return nil, os.ErrNotExist
	}
	file, _, err := createTemporary()
	if err == nil {
		if err = f.options.Fetch(file, buildID, kind); err == nil {
			return file, nil
		}
		_ = file.Close()
	}
	if !errors.Is(err, os.ErrNotExist) {
		f.warnings.Addf("%v", err)
	}
	return nil, err
}

// OpenDebug looks in the sysroot, the library paths and this machine's own debug files, and then fetches.
func (f *File) OpenDebug(name string) (*os.File, error) { return detach(files{f}.Debug(name)) }

func (f files) Debug(name string) (*confined.File, error) {
	file, firstErr := f.openAsUser(f.root, name)
	err := firstErr
	inDebugRoot, installed := strings.CutPrefix(path.Clean(name), debugRoot)
	for _, dir := range f.libPaths {
		for _, relative := range []string{path.Base(name), ".debug/" + path.Base(name), inDebugRoot} {
			if err != nil {
				file, err = f.openInLibPath(dir, relative)
			}
		}
	}
	if err != nil && installed && f.options.Sysroot != "" {
		file, err = f.openAsUser(f.own.Get(), debugRoot+inDebugRoot)
	}
	id, byID := strings.CutPrefix(inDebugRoot, ".build-id/")
	if err != nil && byID {
		id = strings.NewReplacer("/", "", ".debug", "").Replace(id)
		if _, notHex := hex.DecodeString(id); notHex == nil {
			file, err = confined.Local(f.fetch(id, "debuginfo"))
		}
	}
	if err != nil {
		return nil, firstErr
	}
	return file, nil
}

// OpenSources gives root no more rights than the core's owner has. If root owns the core, the rights are those that the
// process had.
func (f *File) OpenSources(names []string) []*os.File {
	sources, _ := files{f}.Sources(names)
	return sources
}

func (f files) Sources(names []string) ([]*os.File, []error) {
	return f.root.OpenSources(f.user(), f.workDir, names)
}

func (f files) List(dir string) []string { return f.root.List(f.user(), dir) }
