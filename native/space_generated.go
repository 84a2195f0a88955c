package native

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/pystackx/pystackx/native/internal/jit"
	"github.com/pystackx/pystackx/native/internal/symbols"
)

// generatedCode is what just-in-time compilers have said of their output.
type generatedCode struct {
	sync.Mutex
	// functions is in order of address.
	functions []jit.Function
	// given has the names that have been handed out, which outlast their code.
	given map[Addr]string
	// next is the earliest time at which the names may be read again.
	next time.Time
	// descriptors has, for each module that has been searched, its list for gdb or 0.
	descriptors map[*Module]Addr
}

// GeneratedAt names code that is in no file, through gdb's JIT interface or the process's perf map.
// It returns where the function begins, or 0 if it has no name.
func (s *Space) GeneratedAt(addr Addr) (start Addr, location Location) {
	g := &s.generated
	g.Lock()
	defer g.Unlock()
	start, name := g.find(addr)
	_, executable := s.layout.Load().codeAt(addr)
	if start == 0 && executable && time.Now().After(g.next) {
		s.readGenerated()
		start, name = g.find(addr)
	}
	if start == 0 && g.given[addr] != "" {
		start = addr
		name = g.given[addr]
	}
	if start != 0 {
		g.given[start] = name
	}
	return start, Location{Function: symbols.Readable(name), Symbol: name}
}

func (g *generatedCode) find(addr Addr) (Addr, string) {
	i, _ := slices.BinarySearchFunc(g.functions, uint64(addr)+1, func(f jit.Function, addr uint64) int {
		return cmp.Compare(f.Start, addr)
	})
	if i == 0 || uint64(addr)-g.functions[i-1].Start >= g.functions[i-1].Size {
		return 0, ""
	}
	return Addr(g.functions[i-1].Start), g.functions[i-1].Name
}

// readGenerated reads all the names again. A profile may ask at every sample, so the reading is held to a tenth of the
// time.
func (s *Space) readGenerated() {
	g := &s.generated
	started := time.Now()
	if g.given == nil {
		g.given = map[Addr]string{}
		g.descriptors = map[*Module]Addr{}
	}
	g.functions = s.readPerfMap()
	for _, module := range s.Modules() {
		descriptor, searched := g.descriptors[module]
		if !searched {
			descriptor = module.jitDescriptor()
			g.descriptors[module] = descriptor
		}
		if descriptor != 0 {
			read := func(addr uint64, p []byte) error { return s.Read(Addr(addr), p) }
			g.functions = append(g.functions, jit.Registered(uint64(descriptor), read)...)
		}
	}
	// Of two functions at one address the later counts, since code is replaced.
	slices.SortStableFunc(g.functions, func(a, b jit.Function) int { return cmp.Compare(a.Start, b.Start) })
	g.next = time.Now().Add(max(10*time.Since(started), 50*time.Millisecond))
}

// jitDescriptor returns the address of a module's list for gdb, or 0. It looks in no debug file, which would cost a
// search or a download for every module.
func (m *Module) jitDescriptor() Addr {
	const name = "__jit_debug_descriptor"
	if !m.isOpen.Load() && !m.opensQuietly() {
		return 0
	}
	found, exported := m.Export(name)
	if !exported && m.file != nil {
		found, _ = m.find(m.file.Symtab(), name)
	}
	return found.Start
}

// opensQuietly reports whether a module's file can be opened. A module that is on no stack is not worth the warning
// that a failed open would give.
func (m *Module) opensQuietly() bool {
	file, err := m.space.files.Mapped(m.mapping)
	if err == nil {
		_ = file.Close()
	}
	return err == nil
}

func (s *Space) readPerfMap() []jit.Function {
	process := s.target.Process()
	files, _ := s.OpenSources([]string{fmt.Sprintf("/tmp/perf-%d.map", s.target.Identify(process.PID))})
	if len(files) == 0 || files[0] == nil {
		return nil
	}
	defer func() { _ = files[0].Close() }()
	// An earlier process with the same id may have left the file, or a later process may have written it.
	const slack, largest = 2 * time.Second, 64 << 20
	stat, err := files[0].Stat()
	if err != nil {
		return nil
	}
	tooOld := stat.ModTime().Add(slack).Before(process.Started)
	tooNew := !process.Dumped.IsZero() && stat.ModTime().After(process.Dumped.Add(slack))
	if tooOld || tooNew {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(files[0], largest))
	return jit.ParsePerfMap(string(text))
}
