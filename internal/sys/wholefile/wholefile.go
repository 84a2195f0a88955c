// Package wholefile writes a file whole or not at all: it fills a hidden file, and then renames that file.
//
// It touches only the folder that it is given. Begin with [Replace] and [Create].
package wholefile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// TemporaryPrefix begins the name of a file that is being filled. A program that is killed leaves such a file behind.
const TemporaryPrefix = ".writing-"

// A Fill writes a file's contents.
type Fill func(io.Writer) error

// Bytes returns a Fill for contents that are at hand.
func Bytes(contents []byte) Fill {
	return func(w io.Writer) error {
		_, err := w.Write(contents)
		return err
	}
}

// Replace writes a file, or on an error leaves what was there. A file that is replaced keeps its permissions.
func Replace(path string, fill Fill) error {
	err := Write(filepath.Dir(path), fill, func(temporary string) error {
		if old, err := os.Lstat(path); err == nil && old.Mode().IsRegular() {
			_ = os.Chmod(temporary, old.Mode().Perm()) // some file systems have no permissions
		}
		return os.Rename(temporary, path)
	})
	return cannotWrite(path, err)
}

// Create writes a new file, and returns its path. It never replaces a file: while the name is taken, "+" is added to the stem.
func Create(stem, ending string, fill Fill) (string, error) {
	err := Write(filepath.Dir(stem), fill, func(temporary string) error {
		for {
			err := RenameToNew(temporary, stem+ending)
			if !errors.Is(err, os.ErrExist) {
				return err
			}
			stem += "+"
		}
	})
	return stem + ending, cannotWrite(stem+ending, err)
}

// Write fills a hidden file in a folder. Once that file is whole, publish gives it its name.
func Write(folder string, fill Fill, publish func(temporary string) error) error {
	name := fmt.Sprintf("%s%d-%d", TemporaryPrefix, os.Getpid(), time.Now().UnixNano())
	temporary := filepath.Join(folder, name)
	// os.CreateTemp would ignore the umask, and make the file private.
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return errors.Unwrap(err) // the hidden name means nothing to a user
	}
	defer func() { _ = os.Remove(temporary) }()
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return err
	}
	return publish(temporary)
}

// RenameToNew fails with os.ErrExist if anything has the new name. It may leave the old name too.
func RenameToNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	unsupported := errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) // as on NFS
	if unsupported {
		return os.Link(from, to)
	}
	return err
}

// CheckFolder finds out early whether files can be written in a folder.
func CheckFolder(folder string) error {
	return Write(folder, Bytes(nil), func(string) error { return nil })
}

// CheckWritable finds out early whether [Replace] would fail, and leaves the file as it is.
func CheckWritable(path string) error {
	if stat, err := os.Stat(path); err == nil && !stat.Mode().IsRegular() {
		return cannotWrite(path, errors.New("it is not a regular file"))
	}
	return cannotWrite(path, CheckFolder(filepath.Dir(path)))
}

func cannotWrite(path string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
