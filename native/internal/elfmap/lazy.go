package elfmap

import (
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/confined"
)

const chunkSize = 128 << 10

// A loader fills an image from a remote file, as its parts are asked for. Mapping
// such a file would not do: nothing can end a page fault that waits for a server.
type loader struct {
	lock   sync.Mutex
	source *confined.File
	loaded map[uint64]bool
	err    error
}

// Open takes over a file. It maps a local file, and reads a remote file piece by piece.
func Open(source *confined.File) (*File, error) {
	if source.Local != nil {
		defer func() { _ = source.Close() }()
		return Map(source.Local)
	}
	file, err := openRemote(source)
	if err != nil {
		_ = source.Close()
	}
	return file, err
}

func openRemote(source *confined.File) (*File, error) {
	if source.Size < headerSize {
		return nil, ErrNotELF
	}
	data, err := unix.Mmap(-1, 0, int(source.Size), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	l := &loader{source: source, loaded: map[uint64]bool{}}
	l.load(data, 0, headerSize)
	file, err := parse(data, l)
	if l.err != nil {
		err = l.err
	}
	if err != nil {
		_ = unix.Munmap(data)
		return nil, err
	}
	file.mapped = true
	return file, nil
}

func (l *loader) load(data []byte, offset, size uint64) bool {
	l.lock.Lock()
	defer l.lock.Unlock()
	for at := offset &^ (chunkSize - 1); at < offset+size; at += chunkSize {
		if l.loaded[at] {
			continue
		}
		chunk := data[at:min(at+chunkSize, uint64(len(data)))]
		if _, err := io.ReadFull(io.NewSectionReader(l.source, int64(at), chunkSize), chunk); err != nil {
			l.err = err
			return false
		}
		l.loaded[at] = true
	}
	return true
}

// Err says why a part of a remote file could not be read. Such a part seems not to be there.
func (f *File) Err() error {
	if f == nil || f.loader == nil {
		return nil
	}
	f.loader.lock.Lock()
	defer f.loader.lock.Unlock()
	return f.loader.err
}
