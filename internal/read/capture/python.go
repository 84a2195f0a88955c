package capture

import (
	"errors"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
)

// Blocks kept while walking the thread states, each of which is visited once, and the objects with their names.
const listBlocks, nameBlocks = 4, 32

// A stateIndex says which thread states belong to which OS thread.
type stateIndex struct {
	all     []cpython.ThreadState
	byIdent map[native.Addr][]cpython.ThreadState
	// identByID is by the thread's id in its own pid namespace.
	identByID map[int]native.Addr
	// unplaced are the idents whose id is recorded nowhere.
	unplaced []native.Addr
	err      error
	// damaged is set if every try met the same error.
	damaged bool
}

func (p *Process) findPython() {
	var err error
	problem := work.Guard(func() {
		p.Interpreter, err = cpython.Find(p.Space, p.Info.Executable)
		if p.Interpreter != nil {
			p.anchors = p.Interpreter.Anchors()
		}
	})
	if p.Interpreter == nil || err != nil {
		if name := p.otherPython(); name != "" {
			p.runsOtherPython = true
			p.Interpreter = nil // some imitate CPython's exports
			p.anchors = native.Anchors{}
			p.Warnings.Addf("%s", known.UnsupportedPython(name))
			return
		}
	}
	switch err := errors.Join(err, problem); {
	case err == nil:
		p.Python = p.Interpreter
		p.indexStates()
	case !errors.Is(err, cpython.ErrNotPython):
		p.Warnings.Addf("%v; only C frames are shown", err)
	}
}

// otherPython names the implementation that the process runs in place of CPython, if it can be recognised.
func (p *Process) otherPython() string {
	var modules []string
	for _, module := range p.Space.Modules() {
		modules = append(modules, module.Path)
	}
	return known.OtherPython(modules, p.Info.Command)
}

func (p *Process) indexStates() {
	if p.Python == nil {
		return
	}
	only := p.config.Threads.State
	const tries = 5
	d := &stateIndex{byIdent: map[native.Addr][]cpython.ThreadState{}, identByID: map[int]native.Addr{}}
	var states []cpython.ThreadState
	mem := native.NewSnapshot(p.Space, listBlocks)
	if only != 0 {
		states = []cpython.ThreadState{p.Python.ThreadStateAt(mem, only)}
	}
	for try := 0; try < tries && only == 0; try++ {
		previous := d.err
		states, d.err = p.Python.ThreadStates(mem)
		d.damaged = d.err != nil && (try == 0 || d.damaged && d.err.Error() == previous.Error())
		mem.Reset()
		if d.err == nil {
			break
		}
	}
	d.all = states
	for _, state := range states {
		d.byIdent[state.Ident] = append(d.byIdent[state.Ident], state)
		// An id that names a living thread is not stale, and saves two reads.
		if _, living := slices.BinarySearch(p.sortedIDs, state.NativeID); living && d.identByID[state.NativeID] == 0 {
			d.identByID[state.NativeID] = state.Ident
			continue
		}
		mem.Reset()
		// The C library's record is next best: the kernel keeps it right across fork and exit.
		switch id, recorded := p.Info.Arch.RecordedID(mem, state.Ident); {
		case recorded:
			d.identByID[id] = state.Ident
		case state.NativeID != 0:
			d.identByID[state.NativeID] = state.Ident
		default:
			d.unplaced = append(d.unplaced, state.Ident)
		}
	}
	p.states.Store(d)
}

// identOf returns a thread's pthread_t, or 0. id is its id in its own namespace.
func (p *Process) identOf(mem native.Memory, thread *native.Thread, id int) native.Addr {
	d := p.states.Load()
	if thread.Pointer != 0 {
		if ident := p.Info.Arch.Pthread(mem, thread.Pointer, id); ident != 0 {
			return ident
		}
	}
	if ident := d.identByID[id]; ident != 0 || len(d.unplaced) == 0 {
		return ident
	}
	// A control block lies just above its thread's stack, except for the main thread's.
	sp, _ := p.Info.Arch.SP(&thread.Regs)
	stack, _ := p.Space.MappingFrom(sp)
	var nearest native.Addr
	for _, ident := range d.unplaced {
		if ident > sp && stack.Contains(ident) && (nearest == 0 || ident < nearest) {
			nearest = ident
		}
	}
	if nearest == 0 && thread.TID == p.Info.PID {
		return d.unplaced[len(d.unplaced)-1] // the oldest
	}
	return nearest
}

// isCurrent tells a thread from an exited one whose control block it reuses.
// The one thread that survives a fork has a new id, and is the main thread.
func (p *Process) isCurrent(recordedID, id, tid int) bool {
	return recordedID == 0 || recordedID == id || tid == p.Info.PID
}

func (p *Process) readNames() {
	p.namesOnce.Do(func() {
		if p.Python != nil && p.config.Threads.State == 0 {
			mem := native.NewSnapshot(p.Space, nameBlocks)
			p.names, p.standardLibrary = p.Python.ThreadNames(mem), p.Python.StandardLibrary(mem)
		}
	})
}

// StandardLibrary returns the folder of the interpreter's own Python modules, or nothing if that is not known.
func (p *Process) StandardLibrary() string {
	p.readNames()
	return p.standardLibrary
}

// Name returns Python's name for a thread, or else one that it gave the kernel.
func (p *Process) Name(t *Thread) string { return p.nameOf(t.TID, t.InnerID, t.Ident) }

// BlocksExit reports whether the interpreter will wait for a thread before it exits.
func (p *Process) BlocksExit(t *Thread) bool {
	p.readNames()
	name, found := p.names[t.Ident]
	return found && !name.Daemon && t.TID != p.Info.PID && p.isCurrent(name.NativeID, t.InnerID, t.TID)
}

// Subinterpreters returns the numbers of those in which a thread has frames.
func (p *Process) Subinterpreters(t *Thread) (ids []int) {
	all := p.states.Load().all
	for i, chain := range t.Chains {
		// The main one is last in the list.
		if state := t.States[i]; len(chain.Frames) > 0 && len(all) > 0 && state.Interpreter != all[len(all)-1].Interpreter {
			ids = append(ids, p.Python.InterpreterID(p.Space, state))
		}
	}
	return slices.DeleteFunc(ids, func(id int) bool { return id <= 0 })
}

// Interpreters returns the addresses of those that have threads.
func (p *Process) Interpreters() (interpreters []native.Addr) {
	for _, state := range p.states.Load().all {
		interpreters = append(interpreters, state.Interpreter)
	}
	return slices.Compact(interpreters)
}

func (p *Process) nameOf(tid, id int, ident native.Addr) string {
	p.readNames()
	if name, found := p.names[ident]; found && p.isCurrent(name.NativeID, id, tid) {
		return name.Name
	}
	if tid == p.Info.PID {
		return ""
	}
	// A thread starts with its creator's name, which says nothing about it.
	if name := p.Target.ThreadName(tid); name != p.Target.ThreadName(p.Info.PID) {
		return name
	}
	return ""
}
