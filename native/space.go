package native

import (
	"sort"
	"sync"
	"sync/atomic"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/internal/sys/work"
)

// A Space is a target's mappings and the modules loaded in them. It is safe for concurrent use.
type Space struct {
	target  Target
	memory  Memory
	files   confined.Source[Mapping]
	machine machine
	memo    *work.Memo
	layout  atomic.Pointer[layout]

	remote    remoteFiles
	generated generatedCode
	// overwritten is the code that is no longer what the process loaded.
	overwritten atomic.Pointer[Ranges]

	reloading sync.Mutex
	loaded    map[moduleKey]*Module
}

type layout struct {
	mappings []Mapping
	modules  []*Module
	// code is the executable mappings, which are few, and all that most lookups want.
	code   []codeRange
	remote []remoteMapping
}

type codeRange struct {
	Range
	module *Module // nil for generated code
}

// moduleKey tells apart two loads of one file, and joins the executable segments of one load.
type moduleKey struct {
	path   string
	inode  uint64
	origin Addr
}

// NewSpace reads a target's mappings. It opens each file only when the file is needed.
func NewSpace(target Target) (*Space, error) {
	s := &Space{target: target, machine: target.Process().Arch.machine(), loaded: map[moduleKey]*Module{}}
	s.memory = target
	s.files = filesOf(target)
	s.remote.open = map[[2]uint64]*confined.File{}
	if inner, ok := target.(gatherer); ok {
		s.target = carefulGatherer{target, inner, s}
	}
	s.layout.Store(&layout{})
	return s, s.Reload()
}

// Reload reads the mappings again, for a target that has run since.
func (s *Space) Reload() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	mappings, err := s.target.Mappings()
	if err != nil {
		return err
	}
	l := &layout{mappings: mappings, remote: s.remoteMappings(mappings)}
	listed := map[*Module]bool{}
	for i := range mappings {
		if !mappings[i].Exec {
			continue
		}
		module := s.moduleFor(backing(mappings, i))
		l.code = append(l.code, codeRange{mappings[i].Range, module})
		if module != nil && !listed[module] {
			listed[module] = true
			l.modules = append(l.modules, module)
		}
	}
	s.layout.Store(l)
	return nil
}

// backing returns the mapping whose file has the code of mappings[i]. Code that was moved to anonymous huge pages
// leaves a hole among its file's mappings, and is recognised by the mappings on both sides.
func backing(mappings []Mapping, i int) Mapping {
	m := mappings[i]
	hasOwnFile := m.isFile() && m.Path != "/anon_hugepage"
	if hasOwnFile || i == 0 || i+1 == len(mappings) {
		return m
	}
	before := mappings[i-1]
	after := mappings[i+1]
	sameFile := after.isFile() && after.Path == before.Path
	sameLoad := after.Offset-before.Offset == uint64(after.Start-before.Start)
	if sameFile && sameLoad {
		return before
	}
	return m
}

func (s *Space) moduleFor(m Mapping) *Module {
	if !m.isFile() && m.Path != "[vdso]" {
		return nil
	}
	key := moduleKey{m.Path, m.Inode, m.Start - Addr(m.Offset)}
	if s.loaded[key] == nil {
		s.loaded[key] = &Module{Path: m.Path, space: s, mapping: m, openDebug: s.files.Debug}
	}
	return s.loaded[key]
}

// Close unmaps the files of all modules.
func (s *Space) Close() {
	for _, module := range s.loaded {
		module.close()
	}
	for _, file := range s.remote.open {
		if file != nil {
			_ = file.Close()
		}
	}
	s.files.Close()
}

// Arch returns the target's architecture.
func (s *Space) Arch() Arch { return s.target.Process().Arch }

// Modules returns the files that have code mapped, in order of address.
func (s *Space) Modules() []*Module { return s.layout.Load().modules }

// MappingFrom returns the mapping that holds addr or, failing that, the next above it.
func (s *Space) MappingFrom(addr Addr) (Mapping, bool) {
	mappings := s.layout.Load().mappings
	i := sort.Search(len(mappings), func(i int) bool { return mappings[i].End > addr })
	if i == len(mappings) {
		return Mapping{}, false
	}
	return mappings[i], true
}

// codeAt reports whether addr is executable, and in which module.
func (l *layout) codeAt(addr Addr) (*Module, bool) {
	i := sort.Search(len(l.code), func(i int) bool { return l.code[i].End > addr })
	if i == len(l.code) || addr < l.code[i].Start {
		return nil, false
	}
	return l.code[i].module, true
}
