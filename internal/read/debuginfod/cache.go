package debuginfod

import (
	"debug/elf"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/pystackx/pystackx/internal/sys/wholefile"
)

// A cache is elfutils' folder, which has BUILDID/KIND. It is empty if there is none.
type cache string

func findCache() cache {
	if path := os.Getenv("DEBUGINFOD_CACHE_PATH"); path != "" {
		return cache(path)
	}
	if home, err := os.UserHomeDir(); err == nil {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return cache(old)
		}
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return cache(filepath.Join(dir, "debuginfod_client"))
	}
	return ""
}

// isELF turns away the empty file by which elfutils remembers a miss, and a proxy's login page.
func isELF(file *os.File) bool {
	magic := make([]byte, len(elf.ELFMAG))
	_, _ = file.ReadAt(magic, 0)
	return string(magic) == elf.ELFMAG
}

func (c cache) load(into *os.File, buildID, kind string) error {
	if c == "" {
		return os.ErrNotExist
	}
	cached, err := os.Open(filepath.Join(string(c), buildID, kind))
	if err != nil {
		return err
	}
	defer func() { _ = cached.Close() }()
	if !isELF(cached) {
		return os.ErrNotExist
	}
	_, err = io.Copy(into, cached)
	return err
}

// store is silent, as a cache that cannot be written costs only time.
func (c cache) store(from *os.File, buildID, kind string) {
	dir := filepath.Join(string(c), buildID)
	if c == "" || !isELF(from) || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	_ = wholefile.Replace(filepath.Join(dir, kind), func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(from, 0, math.MaxInt64))
		return err
	})
}
