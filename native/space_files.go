package native

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"sync"

	"github.com/pystackx/pystackx/internal/sys/confined"
)

// filesOf returns a target's own source of files, or else a source that is made of the target's three Open methods.
func filesOf(target Target) confined.Source[Mapping] {
	if owner, ok := target.(interface {
		Files() confined.Source[Mapping]
	}); ok {
		return owner.Files()
	}
	return plainFiles{target}
}

type plainFiles struct{ target Target }

func (p plainFiles) Mapped(m Mapping) (*confined.File, error) {
	return confined.Local(p.target.OpenMapped(m))
}

func (p plainFiles) Debug(name string) (*confined.File, error) {
	return confined.Local(p.target.OpenDebug(name))
}

func (p plainFiles) Sources(names []string) ([]*os.File, []error) {
	return p.target.OpenSources(names), nil
}

func (plainFiles) Remote(Mapping) *confined.Mount { return nil }
func (plainFiles) Resident(uint64, int) []bool    { return nil }
func (plainFiles) Close()                         {}

// OpenSources is [Target.OpenSources], but also names the files whose mounts did not answer.
func (s *Space) OpenSources(names []string) (files []*os.File, unanswered []error) {
	files, errs := s.files.Sources(names)
	for i, err := range errs {
		if confined.Unanswered(err) {
			unanswered = append(unanswered, fmt.Errorf("%s: %w", names[i], err))
		}
	}
	return files, unanswered
}

// ListDirectory returns the names in one of the target's folders, as the target's user would see them. It gives nothing
// for a folder on a network mount.
func (s *Space) ListDirectory(dir string) []string {
	if lister, ok := s.files.(interface{ List(string) []string }); ok {
		return lister.List(dir)
	}
	return nil
}

// A remoteMapping is a mapping of a file on a network or FUSE mount. To read a page that is not resident, the kernel
// would have to ask a server.
type remoteMapping struct {
	Mapping
	mount *confined.Mount
}

// remoteFiles are the files of remote mappings that have been opened.
type remoteFiles struct {
	lock sync.Mutex
	open map[[2]uint64]*confined.File // by device and inode; nil if it cannot be had
}

func (s *Space) remoteMappings(mappings []Mapping) (remote []remoteMapping) {
	for _, m := range mappings {
		if !m.isFile() {
			continue
		}
		if mount := s.files.Remote(m); mount != nil {
			remote = append(remote, remoteMapping{m, mount})
		}
	}
	return remote
}

// remoteIn returns the first remote mapping that overlaps a range, or nil.
func (l *layout) remoteIn(addr Addr, size int) *remoteMapping {
	i := sort.Search(len(l.remote), func(i int) bool { return l.remote[i].End > addr })
	if i == len(l.remote) || l.remote[i].Start >= addr.Add(size) {
		return nil
	}
	return &l.remote[i]
}

// Read reads the target's memory. It never waits without end for a page of a mapped file.
func (s *Space) Read(addr Addr, p []byte) error {
	if lost := s.overwritten.Load(); lost != nil && lost.Contains(addr) {
		return UnreadableError{addr}
	}
	l := s.layout.Load()
	for {
		m := l.remoteIn(addr, len(p))
		if m == nil || len(p) == 0 {
			return s.memory.Read(addr, p)
		}
		from := int(max(m.Start, addr) - addr)
		to := int(min(uint64(m.End-addr), uint64(len(p))))
		if err := cmp.Or(s.memory.Read(addr, p[:from]), s.readRemote(m, addr.Add(from), p[from:to])); err != nil {
			return err
		}
		addr = addr.Add(to)
		p = p[to:]
	}
}

// readRemote takes the pages that are not resident from the file, where the kernel would have got them.
func (s *Space) readRemote(m *remoteMapping, addr Addr, p []byte) error {
	page := Addr(os.Getpagesize())
	resident := s.files.Resident(uint64(addr), int((addr.Add(len(p)-1))/page-addr/page)+1)
	if resident == nil {
		// What is writable has nearly always been written to, and so is no longer the file's.
		if !m.Write && m.mount.Hung() != nil {
			return UnreadableError{addr}
		}
		return s.memory.Read(addr, p)
	}
	for len(p) > 0 {
		run := slices.Index(resident, !resident[0])
		if run < 0 {
			run = len(resident)
		}
		part := p[:min(int(Addr(run)*page-addr%page), len(p))]
		var err error
		if resident[0] {
			err = s.memory.Read(addr, part)
		} else {
			err = s.readAbsent(m, addr, part)
		}
		if err != nil {
			return err
		}
		addr = addr.Add(len(part))
		p = p[len(part):]
		resident = resident[run:]
	}
	return nil
}

func (s *Space) readAbsent(m *remoteMapping, addr Addr, p []byte) error {
	file, err := s.remoteFile(m.Mapping)
	if file == nil && err == nil && m.mount.Hung() == nil {
		return s.memory.Read(addr, p) // the mount has answered, though with a refusal
	}
	if file != nil {
		var n int
		n, err = file.ReadAt(p, int64(m.Offset+uint64(addr-m.Start)))
		endsInLastPage := errors.Is(err, io.EOF) && len(p)-n < os.Getpagesize()
		if err == nil || endsInLastPage {
			clear(p[n:])
			return nil
		}
	}
	return UnreadableError{addr}
}

// remoteFile returns nil for a file that cannot be opened. It fails only if the mount does not answer, and then tries
// again at the next call.
func (s *Space) remoteFile(m Mapping) (*confined.File, error) {
	s.remote.lock.Lock()
	defer s.remote.lock.Unlock()
	key := [2]uint64{m.Device, m.Inode}
	file, tried := s.remote.open[key]
	if !tried {
		var err error
		if file, err = s.files.Mapped(m); confined.Unanswered(err) {
			return nil, err
		}
		s.remote.open[key] = file
	}
	return file, nil
}

// atHand returns the parts of a range that do not depend on a hung mount.
func (s *Space) atHand(r Range) (parts Ranges) {
	l := s.layout.Load()
	page := Addr(os.Getpagesize())
	m := l.remoteIn(r.Start, int(r.Size()))
	if m == nil || m.mount.Hung() == nil {
		return Ranges{r}
	}
	first := r.Start &^ (page - 1)
	end := r.End
	for next := m; next != nil; next = l.remoteIn(end, int(r.End-end)) {
		end = min(next.End, r.End)
		if end == r.End {
			break
		}
	}
	resident := s.files.Resident(uint64(first), int((end-first+page-1)/page))
	if resident == nil {
		return Ranges{r}
	}
	add := func(part Range) {
		if last := len(parts) - 1; last >= 0 && parts[last].End == part.Start {
			parts[last].End = part.End
		} else if part.Start < part.End {
			parts = append(parts, part)
		}
	}
	for i, present := range resident {
		if present {
			at := first + Addr(i)*page
			add(Range{max(at, r.Start), min(at+page, end)})
		}
	}
	add(Range{end, r.End})
	return parts
}

// A carefulGatherer leaves the pieces of remote mappings to [Space.Read].
type carefulGatherer struct {
	Target
	gatherer gatherer
	space    *Space
}

func (c carefulGatherer) Gather(pieces []Piece) int {
	l := c.space.layout.Load()
	for i := 0; i < len(pieces) && len(l.remote) > 0; i++ {
		if m := l.remoteIn(pieces[i].Addr, len(pieces[i].Data)); m != nil && !c.space.isResident(pieces[i]) {
			pieces = pieces[:i]
		}
	}
	return c.gatherer.Gather(pieces)
}

func (s *Space) isResident(piece Piece) bool {
	page := Addr(os.Getpagesize())
	resident := s.files.Resident(uint64(piece.Addr), int(piece.Addr.Add(len(piece.Data)-1)/page-piece.Addr/page)+1)
	return resident != nil && !slices.Contains(resident, false)
}
