package inspect

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// Blocks kept while walking the thread states, each of which is visited once, and the objects with their names.
const listBlocks, nameBlocks = 4, 32

// python is the process's interpreter. Its zero value stands for none.
type python struct {
	runtime  *cpython.Runtime
	readable bool // its version is supported
	eval     native.Ranges
	threads  atomic.Pointer[directory]

	namesOnce sync.Once
	names     map[native.Addr]cpython.ThreadName
}

// A directory says which thread states belong to which OS thread.
type directory struct {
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

func (in *inspection) findPython() *python {
	p := &python{}
	p.threads.Store(&directory{})
	var err error
	problem := guard(func() {
		if p.runtime, err = cpython.Find(in.space, in.info.Executable); p.runtime != nil {
			p.eval = p.runtime.EvalFunction()
		}
	})
	if err = errors.Join(err, problem); err != nil && !errors.Is(err, cpython.ErrNotPython) {
		in.warnf("%v; only C frames are shown", err)
	}
	if p.readable = err == nil; p.readable {
		in.listThreadStates(p)
	}
	return p
}

func (in *inspection) listThreadStates(p *python) {
	const tries = 5
	d := &directory{byIdent: map[native.Addr][]cpython.ThreadState{}, identByID: map[int]native.Addr{}}
	var states []cpython.ThreadState
	mem := native.NewSnapshot(in.space, listBlocks)
	if in.onlyState != 0 {
		states = []cpython.ThreadState{p.runtime.ThreadStateAt(mem, in.onlyState)}
	}
	for try := 0; try < tries && in.onlyState == 0; try++ {
		previous := d.err
		states, d.err = p.runtime.ThreadStates(mem)
		d.damaged = d.err != nil && (try == 0 || d.damaged && d.err.Error() == previous.Error())
		if mem.Reset(); d.err == nil {
			break
		}
	}
	d.all = states
	for _, state := range states {
		d.byIdent[state.Ident] = append(d.byIdent[state.Ident], state)
		// An id that names a living thread is not stale, and saves two reads.
		if _, living := slices.BinarySearch(in.listedIDs, state.NativeID); living && d.identByID[state.NativeID] == 0 {
			d.identByID[state.NativeID] = state.Ident
			continue
		}
		mem.Reset()
		// The C library's record is next best: the kernel keeps it right across fork and exit.
		switch id, recorded := in.info.Arch.RecordedID(mem, state.Ident); {
		case recorded:
			d.identByID[id] = state.Ident
		case state.NativeID != 0:
			d.identByID[state.NativeID] = state.Ident
		default:
			d.unplaced = append(d.unplaced, state.Ident)
		}
	}
	p.threads.Store(d)
}

// identOf returns a thread's pthread_t, or 0. id is its id in its own namespace.
func (in *inspection) identOf(mem native.Memory, thread *native.Thread, id int) native.Addr {
	d := in.python.threads.Load()
	if thread.Pointer != 0 {
		if ident := in.info.Arch.Pthread(mem, thread.Pointer, id); ident != 0 {
			return ident
		}
	}
	if ident := d.identByID[id]; ident != 0 || len(d.unplaced) == 0 {
		return ident
	}
	// A control block lies just above its thread's stack, except for the main thread's.
	sp, _ := in.info.Arch.SP(&thread.Regs)
	stack, _ := in.space.MappingFrom(sp)
	var nearest native.Addr
	for _, ident := range d.unplaced {
		if ident > sp && stack.Contains(ident) && (nearest == 0 || ident < nearest) {
			nearest = ident
		}
	}
	if nearest == 0 && thread.TID == in.info.PID {
		return d.unplaced[len(d.unplaced)-1] // the oldest
	}
	return nearest
}

// isCurrent tells a thread from an exited one whose control block it reuses.
// The one thread that survives a fork has a new id, and is the main thread.
func (in *inspection) isCurrent(recordedID, id, tid int) bool {
	return recordedID == 0 || recordedID == id || tid == in.info.PID
}

func (in *inspection) readNames() {
	p := in.python
	p.namesOnce.Do(func() {
		if p.readable && in.onlyState == 0 {
			p.names = p.runtime.ThreadNames(native.NewSnapshot(in.space, nameBlocks))
		}
	})
}

// nameOf returns Python's name for a thread, or else one that it gave the kernel.
func (in *inspection) nameOf(tid, id int, ident native.Addr) string {
	in.readNames()
	if name, found := in.python.names[ident]; found && in.isCurrent(name.NativeID, id, tid) {
		return name.Name
	}
	if tid == in.info.PID {
		return ""
	}
	// A thread starts with its creator's name, which says nothing about it.
	if name := in.target.ThreadName(tid); name != in.target.ThreadName(in.info.PID) {
		return name
	}
	return ""
}
