package symbolize

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
)

// A Store finds libraries and their debug files by build id, for reports that were saved without names.
// It is safe for concurrent use.
type Store struct {
	// Folders are searched at any depth. Fetch, if set, writes the "debuginfo" or the "executable" of a build id.
	Folders []string
	Fetch   func(into *os.File, buildID, kind string) error

	Warnings work.Warnings

	lock sync.Mutex
	// byID and byName have the paths of the files in Folders, by build id and by base name.
	byID, byName map[string]string
	fetched      map[string]*os.File
	located      map[storeKey][]native.Location
}

type storeKey struct {
	buildID    string
	site       native.Addr
	withSource bool
}

// Close releases what has been fetched.
func (s *Store) Close() {
	for _, file := range s.fetched {
		_ = file.Close() // closing a nil file does no harm
	}
}

func (s *Store) index() {
	const mostFiles = 200_000
	s.byID = map[string]string{}
	s.byName = map[string]string{}
	s.fetched = map[string]*os.File{}
	s.located = map[storeKey][]native.Location{}
	count := 0
	for _, folder := range s.Folders {
		if _, err := os.Stat(folder + "/."); err != nil {
			s.Warnings.Addf("cannot use the library path %s: %v", folder, errors.Unwrap(err))
			continue
		}
		_ = filepath.WalkDir(folder+"/", func(name string, _ fs.DirEntry, _ error) error {
			count++
			if count > mostFiles {
				s.Warnings.Addf("only the first %d files of the library path were searched", mostFiles)
				return fs.SkipAll
			}
			s.add(name)
			return nil
		})
	}
}

func (s *Store) add(name string) {
	if stat, err := os.Stat(name); err != nil || !stat.Mode().IsRegular() {
		return
	}
	file, err := os.Open(name)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	s.byName[path.Base(name)] = name
	rawID, hasDWARF := native.FileBuildID(file)
	if rawID == nil {
		return
	}
	if id := hex.EncodeToString(rawID); hasDWARF || s.byID[id] == "" {
		s.byID[id] = name
	}
}

// open returns a file that the caller must close.
func (s *Store) open(buildID string, kinds ...string) (*os.File, error) {
	if name := s.byID[buildID]; name != "" {
		return os.Open(name)
	}
	for _, kind := range kinds {
		if file := s.fetch(buildID, kind); file != nil {
			fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return nil, err
			}
			return os.NewFile(uintptr(fd), "/"+buildID), nil
		}
	}
	return nil, os.ErrNotExist
}

func (s *Store) fetch(buildID, kind string) *os.File {
	file, tried := s.fetched[buildID+kind]
	if tried || s.Fetch == nil {
		return file
	}
	file, err := os.CreateTemp("", "pystackx")
	if err == nil {
		_ = os.Remove(file.Name())
		if err = s.Fetch(file, buildID, kind); err != nil {
			_ = file.Close()
			file = nil
		}
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		s.Warnings.Addf("%v", err)
	}
	s.fetched[buildID+kind] = file
	return file
}

// openCompanion never follows a path that a file has named, as a report may be anyone's.
func (s *Store) openCompanion(name string) (*os.File, error) {
	if _, id, byID := strings.Cut(name, "/.build-id/"); byID {
		return s.open(strings.NewReplacer("/", "", ".debug", "").Replace(id), "debuginfo")
	}
	return os.Open(s.byName[path.Base(name)])
}

// locate looks each place up once, however many reports have it.
func (s *Store) locate(module, buildID string, sites []native.Addr, withSource bool) func(native.Addr) []native.Location {
	key := func(site native.Addr) storeKey { return storeKey{buildID, site, withSource} }
	missing := slices.DeleteFunc(slices.Clone(sites), func(site native.Addr) bool {
		_, known := s.located[key(site)]
		return known
	})
	var located map[native.Addr][]native.Location
	if len(missing) > 0 {
		if err := work.Guard(func() { located = s.locateInFile(module, buildID, missing, withSource) }); err != nil {
			s.Warnings.Addf("%s: %v", module, err)
		}
	}
	for _, site := range missing {
		s.located[key(site)] = located[site]
	}
	return func(site native.Addr) []native.Location { return s.located[key(site)] }
}

func (s *Store) locateInFile(module, buildID string, sites []native.Addr, withSource bool) map[native.Addr][]native.Location {
	id, err := hex.DecodeString(buildID)
	if err != nil || len(id) == 0 {
		return nil
	}
	file, err := s.open(buildID, "debuginfo", "executable")
	if err != nil {
		if other := s.byName[path.Base(module)]; other != "" {
			s.Warnings.Addf("%s is another build than the one in the report (build id %s), and is not used", other, buildID)
		}
		return nil
	}
	defer func() { _ = file.Close() }()
	located, warnings, err := native.LocateInFile(file, id, sites, withSource, s.openCompanion)
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("the file for %s is not used: %v", module, err))
	}
	for _, warning := range warnings {
		s.Warnings.Addf("%s", warning)
	}
	return located
}
