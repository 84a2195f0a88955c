package archive

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const temporaryPrefix = ".writing-"

// writeIn fills a hidden file, and has publish give it its name once it is whole.
func writeIn(dir string, fill func(io.Writer) error, publish func(temporary string) error) error {
	name := filepath.Join(dir, fmt.Sprintf("%s%d-%d", temporaryPrefix, os.Getpid(), time.Now().UnixNano()))
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = os.Remove(name) }()
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return err
	}
	return publish(name)
}

// renameToNew fails with os.ErrExist if anything has the new name. It may leave the old name too.
func renameToNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) { // NFS and others
		return os.Link(from, to)
	}
	return err
}

func checkFolder(dir string) error {
	return writeIn(dir, func(io.Writer) error { return nil }, func(string) error { return nil })
}

// CheckWritable finds out early whether Replace would fail, and leaves the file as it is.
func CheckWritable(path string) error {
	err := checkFolder(filepath.Dir(path))
	if stat, _ := os.Stat(path); stat != nil && !stat.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	return cannotWrite(path, err)
}

// Replace writes a file whole, or leaves what was there.
func Replace(path string, fill func(io.Writer) error) error {
	return cannotWrite(path, writeIn(filepath.Dir(path), fill,
		func(temporary string) error { return os.Rename(temporary, path) }))
}

func cannotWrite(path string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
