package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native/internal/unpack"
)

const (
	spoolChunk = 1 << 20
	holeSize   = 64 << 10
	// diskReserve is left free for whatever else is running.
	diskReserve = 256 << 20
)

// attach reads a plain file in place, and anything else through a temporary copy.
func (f *File) attach(ctx context.Context, input *os.File) error {
	stat, err := input.Stat()
	if err != nil {
		return err
	}
	if stat.IsDir() {
		return errors.New("it is a directory; give the core file in it")
	}
	if stat.Mode().IsRegular() {
		f.info.Dumped = stat.ModTime()
		f.owner = int(stat.Sys().(*syscall.Stat_t).Uid)
		head := make([]byte, 8)
		if n, _ := input.ReadAt(head, 0); unpack.Format(head[:n]) == "" {
			f.data = input
			f.size = uint64(stat.Size())
			return nil
		}
	}
	packed := &io.LimitedReader{R: input, N: math.MaxInt64}
	contents, format, err := unpack.NewReader(packed)
	if err != nil {
		return err
	}
	defer func() { _ = contents.Close() }()
	err = f.spool(ctx, contents, cmp.Or(format, "piped"))
	if format == "" {
		return err
	}
	if err != nil {
		return fmt.Errorf("once unpacked (%s): %w", format, err)
	}
	// A decoder checks its sum only when it is asked for more. xz would skip padding without end.
	packed.N = spoolChunk
	if _, err := io.CopyN(io.Discard, contents, holeSize); isChecksumError(err) {
		f.warnings.Addf("the %s data fails its checksum, so some of the core is wrong", format)
	}
	return nil
}

func (f *File) spool(ctx context.Context, contents io.Reader, format string) error {
	var headers bytes.Buffer
	layout, err := readLayout(io.TeeReader(contents, &headers))
	if err != nil {
		return err
	}
	if limit := cmp.Or(f.options.MaxSize, DefaultMaxSize); layout.size > limit {
		return fmt.Errorf("the core is %s, past the limit of %s for a compressed or piped one; raise --max-size, or unpack it to a file yourself", Size(layout.size), Size(limit))
	}
	temporary, dir, err := createTemporary()
	if err != nil {
		return err
	}
	f.closeLater(temporary)
	var disk unix.Statfs_t
	if unix.Fstatfs(int(temporary.Fd()), &disk) == nil && disk.Blocks > 0 {
		free := disk.Bavail * uint64(disk.Bsize)
		if layout.size+min(diskReserve, free/4) > free {
			return fmt.Errorf("the core is %s and would fill %s, which has %s free; set TMPDIR to a larger disk",
				Size(layout.size), dir, Size(free))
		}
	}
	f.data = temporary
	// Whatever follows the last segment is of no use, however long it is.
	whole := io.LimitReader(io.MultiReader(&headers, contents), int64(layout.size))
	return f.copySparsely(ctx, temporary, whole, layout.size, format)
}

func isChecksumError(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "checksum") || strings.Contains(err.Error(), "CRC"))
}

func (f *File) copySparsely(ctx context.Context, to *os.File, from io.Reader, total uint64, format string) error {
	buffer := make([]byte, spoolChunk)
	zeros := make([]byte, holeSize)
	for ctx.Err() == nil {
		n, readErr := io.ReadFull(from, buffer)
		for at := 0; at < n; at += holeSize {
			if block := buffer[at:min(at+holeSize, n)]; !bytes.Equal(block, zeros[:len(block)]) {
				if _, err := to.WriteAt(block, int64(f.size)+int64(at)); err != nil {
					return fmt.Errorf("cannot write the temporary copy: %w; set TMPDIR to a larger disk", err)
				}
			}
		}
		f.size += uint64(n)
		if f.options.Progress != nil {
			f.options.Progress(f.size, total)
		}
		if readErr == nil {
			continue
		}
		if f.size < total && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF) {
			f.warnings.Addf("the %s data is damaged after %s, and what comes just before that may be wrong: %v", format,
				Size(f.size), readErr)
		}
		return to.Truncate(int64(f.size))
	}
	return ctx.Err()
}

// createTemporary returns a file with no name, which even SIGKILL cannot leave behind.
// /var/tmp comes before /tmp, which is often in memory.
func createTemporary() (file *os.File, dir string, err error) {
	dirs := []string{"/var/tmp", "/tmp"}
	if chosen := os.Getenv("TMPDIR"); chosen != "" {
		dirs = []string{chosen}
	}
	for _, dir = range dirs {
		if file, err = os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600); err == nil {
			return file, dir, nil
		}
		if file, err = os.CreateTemp(dir, "pystackx"); err == nil {
			return file, dir, os.Remove(file.Name())
		}
	}
	return nil, "", fmt.Errorf("cannot make a temporary file: %w; set TMPDIR to a writable folder", err)
}
