package core

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/confined"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

const debugRoot = "/usr/lib/debug/"

type mappedFile struct {
	header native.Addr // where its first page is mapped

	once sync.Once
	file *os.File
	err  error
}

func (f *File) openRoot() (err error) {
	if f.root, err = os.OpenFile(cmp.Or(f.options.Sysroot, "/"), unix.O_PATH|unix.O_DIRECTORY, 0); err != nil {
		return fmt.Errorf("cannot use the sysroot: %w", err)
	}
	f.closeLater(f.root)
	for _, dir := range f.options.LibPaths {
		if _, err := os.ReadDir(dir); err != nil {
			return fmt.Errorf("cannot use the library path: %w", err)
		}
	}
	return nil
}

func (f *File) checkExecutable() error {
	if f.options.Executable == "" {
		return nil
	}
	file, err := openLocal(f.options.Executable)
	if err != nil {
		return fmt.Errorf("cannot open the executable %s: %w", f.options.Executable, err)
	}
	return file.Close()
}

func openLocal(name string) (*os.File, error) { return confined.Open(unix.AT_FDCWD, name) }

func (f *File) openInRoot(name string) (*os.File, error) {
	return confined.InRoot(int(f.root.Fd()), name)
}

// OpenMapped finds the file behind a mapping. One that is not the same build is never returned.
func (f *File) OpenMapped(m native.Mapping) (*os.File, error) {
	file, err := f.find(m.Path)
	if err != nil {
		return nil, err
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

func (f *File) find(name string) (*os.File, error) {
	mapped := f.files[name]
	if mapped == nil {
		return nil, os.ErrNotExist
	}
	mapped.once.Do(func() {
		if mapped.file, mapped.err = f.search(name); mapped.err == nil {
			f.closeLater(mapped.file)
		}
	})
	return mapped.file, mapped.err
}

func (f *File) search(name string) (*os.File, error) {
	original := f.firstPage(name)
	var mismatch error
	for _, open := range f.candidates(name, original) {
		file, err := open()
		if err != nil {
			continue
		}
		if err = f.verify(file, name, original); err == nil {
			return file, nil
		}
		if file.Name() == f.options.Executable {
			f.warnf("%s is not the program that was dumped (%s), and is not used: %v", file.Name(), name, err)
		}
		mismatch = cmp.Or(mismatch, fmt.Errorf("the file that was found is not the one that was loaded, and is not used: %w", err))
		_ = file.Close()
	}
	if mismatch != nil {
		return nil, mismatch
	}
	if original != nil && original.BuildID() != nil {
		return nil, fmt.Errorf("the file is missing (build id %x; see --sysroot, --lib-path and --debuginfod)", original.BuildID())
	}
	return nil, errors.New("the file is missing (see --sysroot and --lib-path)")
}

func (f *File) candidates(name string, original *elfmap.File) (all []func() (*os.File, error)) {
	local := func(name string) { all = append(all, func() (*os.File, error) { return openLocal(name) }) }
	if name == f.info.Executable && f.options.Executable != "" {
		local(f.options.Executable)
	}
	for _, dir := range f.options.LibPaths {
		local(path.Join(dir, path.Base(name)))
	}
	all = append(all, func() (*os.File, error) { return f.openInRoot(name) })
	// The rest are long shots, worth taking only if the core can tell a wrong file.
	if original == nil {
		return all
	}
	if stem, _, isLibrary := strings.Cut(path.Base(name), ".so"); isLibrary {
		for _, dir := range f.options.LibPaths {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				if strings.HasPrefix(entry.Name(), stem+".so") { // as ldd names it
					local(path.Join(dir, entry.Name()))
				}
			}
		}
	}
	if f.options.Sysroot != "" {
		// A copy of the files that ldd lists has them under /lib, which the kernel calls /usr/lib.
		all = append(all, func() (*os.File, error) { return f.openInRoot(strings.TrimPrefix(name, "/usr")) })
		local(name)
	}
	if id := original.BuildID(); id != nil {
		all = append(all, func() (*os.File, error) { return f.fetch(hex.EncodeToString(id), "executable") })
	}
	return all
}

// verify compares build ids or, if there is none, the first page, which holds the layout of the whole file.
func (f *File) verify(file *os.File, name string, original *elfmap.File) error {
	page := make([]byte, pageSize)
	n, _ := file.ReadAt(page, 0)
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
	if stat, err := file.Stat(); err == nil && file.Name() == name && f.options.Sysroot == "" && !f.info.Dumped.IsZero() && stat.ModTime().After(f.info.Dumped) {
		f.warnf("%s is newer than the core, which has no build id for it; if it was rebuilt, its frames are wrong", name)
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
		f.warnf("%v", err)
	}
	return nil, err
}

// OpenDebug looks in the sysroot, the library paths and this machine's own debug files, and then fetches.
func (f *File) OpenDebug(name string) (*os.File, error) {
	file, err := f.openInRoot(name)
	inDebugRoot, installed := strings.CutPrefix(path.Clean(name), debugRoot)
	for _, dir := range f.options.LibPaths {
		for _, relative := range []string{path.Base(name), ".debug/" + path.Base(name), inDebugRoot} {
			if err != nil {
				file, err = openLocal(path.Join(dir, relative))
			}
		}
	}
	if err != nil && installed {
		file, err = openLocal(debugRoot + inDebugRoot)
	}
	if id, byID := strings.CutPrefix(inDebugRoot, ".build-id/"); err != nil && byID {
		id = strings.NewReplacer("/", "", ".debug", "").Replace(id)
		if _, notHex := hex.DecodeString(id); notHex == nil {
			return f.fetch(id, "debuginfo")
		}
	}
	return file, err
}

// OpenSources gives root no more rights than the core's owner has or, if that is root, the process had.
func (f *File) OpenSources(names []string) []*os.File {
	const nobody = 65534
	user := confined.Self()
	switch {
	case user.UID != 0:
	case f.owner > 0 && f.owner != f.uid:
		user = confined.User{UID: f.owner, GID: nobody}
	case f.uid != 0:
		user = confined.User{UID: f.uid, GID: cmp.Or(f.gid, nobody)}
	}
	return user.OpenAll(int(f.root.Fd()), f.workDir, names)
}
