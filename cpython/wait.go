package cpython

import (
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// A Wait is the Python object that a thread is blocked on.
type Wait struct {
	// Kind is "lock", "rlock", "semaphore", "process-lock", "queue", "join", "import" or "stream-lock".
	Kind string
	// Name is the module of an import lock, or the method of a queue.
	Name string
	// Lock is the address of what is slept on, for the kinds that a thread can hold, or that of a SimpleQueue.
	Lock native.Addr
	// Owner is the ident of the thread that holds it or is being joined, if that is recorded.
	Owner native.Addr
}

// WaitInLibrary recognises the locks with an owner that the standard library builds, in Python, out of plain locks:
// a module's import lock, a join and an RLock.
func (r *Runtime) WaitInLibrary(mem native.Memory, chain Chain) (wait Wait, found bool) {
	frames := chain.Frames
	depth := 0
	if isCallOf(frames, 0, "threading", "wait") && isCallOf(frames, 1, "threading", "join") {
		depth = 1 // Python 2 joins through a Condition
	}
	var read func(v *view, self native.Addr) (Wait, bool)
	switch {
	case isCallOf(frames, depth, "_bootstrap", "acquire"):
		read = (*view).moduleLockWait
	case isCallOf(frames, depth, "threading", "join", "_wait_for_tstate_lock"):
		read = (*view).joinWait
	case isCallOf(frames, depth, "threading", "acquire"):
		read = (*view).pythonRLockWait
	case isCallOf(frames, depth, "threading", "_shutdown"):
		return Wait{Kind: "join"}, true
	default:
		return Wait{}, false
	}
	v := r.objectView(mem)
	return read(v, v.local(&frames[depth], "self"))
}

// isCallOf reports whether the frame at a depth runs one of some functions of a module, which may be frozen.
func isCallOf(frames []Frame, depth int, module string, functions ...string) bool {
	if depth >= len(frames) || !slices.Contains(functions, frames[depth].Code.Name) {
		return false
	}
	name := path.Base(frames[depth].Code.File)
	name = strings.TrimSuffix(name, ">") // as in "<frozen importlib._bootstrap>"
	name = strings.TrimSuffix(name, ".py")
	return shortName(name) == module
}

// identIn reads a thread's ident from the first of some attributes that an object has.
func (v *view) identIn(object native.Addr, names ...string) native.Addr {
	ident, _ := v.integer(v.attribute(object, names...))
	return native.Addr(ident)
}

func (v *view) moduleLockWait(lock native.Addr) (Wait, bool) {
	owner := v.identIn(lock, "owner")
	v.clearError()
	return Wait{Kind: "import", Name: v.text(v.attribute(lock, "name")), Lock: lock, Owner: owner}, true
}

func (v *view) joinWait(thread native.Addr) (Wait, bool) {
	owner := v.identIn(thread, "_ident", "_Thread__ident")
	return Wait{Kind: "join", Owner: owner}, owner != 0
}

// pythonRLockWait is for RLock where it is written in Python.
func (v *view) pythonRLockWait(rlock native.Addr) (Wait, bool) {
	lock := v.lockOf(v.attribute(rlock, "_block", "_RLock__block"), false)
	return Wait{Kind: "rlock", Lock: lock, Owner: v.identIn(rlock, "_owner", "_RLock__owner")}, lock != 0
}

// lockOf returns the address on which an object's waiters sleep, or 0 if the object is no lock.
// With taken set, a multiprocessing lock counts only if this process holds it: a forked child has its parent's frames.
func (v *view) lockOf(object native.Addr, taken bool) native.Addr {
	const mostWrappers = 3 // a Condition of a multiprocessing Lock of a SemLock
	for range mostWrappers + 1 {
		switch v.classOf(object) {
		case "":
			return 0
		case "_thread.lock", "thread.lock":
			// From 3.13.1 it holds a PyMutex, which is one byte, in place of a pointer.
			if v.pointer(object, v.header()) <= 0xff {
				return object.Add(v.header())
			}
			return v.pointer(object, v.header())
		case "_multiprocessing.SemLock":
			// after the handle and the last holder
			const (
				count    = 16
				maxValue = 20
			)
			isLock := v.int32(object, v.header()+maxValue) == 1
			if isLock && (!taken || v.int32(object, v.header()+count) > 0) {
				return v.pointer(object, v.header())
			}
			return 0
		case "Condition", "_Condition", "Lock", "RLock":
			object = v.attribute(object, "_lock", "_Condition__lock", "_semlock")
		default:
			return 0
		}
	}
	return 0
}

// WaitOnObject finds the built-in object for which a thread sleeps at an address.
// It is on the innermost frame's value stack or, failing that, among the words of the C frames below.
func (r *Runtime) WaitOnObject(mem native.Memory, chain Chain, cStack native.Range, lock native.Addr) (Wait, bool) {
	const mostSearched = 4 << 10
	v := r.objectView(mem)
	if limit := cStack.Start + mostSearched; cStack.End == 0 || cStack.End > limit {
		cStack.End = limit
	}
	searched := []native.Range{cStack}
	if len(chain.Frames) > 0 {
		const likelyDepth = 16
		stack := v.valueStack(&chain.Frames[0])
		searched = slices.Insert(searched, 0, native.Range{Start: stack, End: stack + likelyDepth*wordSize})
	}
	for _, words := range searched {
		for at := words.Start; at < words.End; at += wordSize {
			v.clearError()
			object := v.stackValue(at, 0)
			if _, self := v.method(object); self != 0 {
				object = self
			}
			if wait, found := v.waitOn(object, lock); found && v.err == nil {
				return wait, true
			}
		}
	}
	v.clearError()
	if owner, found := r.importLockOwner(v, lock); found {
		return Wait{Kind: "import", Lock: lock, Owner: owner}, true
	}
	return Wait{}, false
}

func (v *view) waitOn(object, lock native.Addr) (Wait, bool) {
	var kind string
	switch class := v.classOf(object); {
	case class == "":
		return Wait{}, false
	case class == "_thread.lock" || class == "thread.lock":
		kind = "lock"
	case class == "_multiprocessing.SemLock" && v.lockOf(object, false) != 0:
		kind = "process-lock"
	case class == "_multiprocessing.SemLock":
		kind = "semaphore"
	case strings.HasPrefix(class, "_io.Buffered"):
		kind = "stream-lock"
	case v.baseNamed(object, "_thread.RLock") != 0:
		kind = "rlock"
	case v.baseNamed(object, "_queue.SimpleQueue") != 0:
		kind = "queue"
	default:
		return Wait{}, false
	}
	// The lock is in the object or pointed to by it. Where there is an owner, it comes next.
	for at, word := range v.fields(object, v.typeOf(object)) {
		if word != lock && object.Add(at) != lock&^(wordSize-1) {
			continue
		}
		switch kind {
		case "rlock", "stream-lock":
			return Wait{Kind: kind, Lock: lock, Owner: v.pointer(object, at+wordSize)}, true
		case "queue":
			return Wait{Kind: kind, Name: "get", Lock: object}, true
		}
		return Wait{Kind: kind, Lock: lock}, true
	}
	return Wait{}, false
}

// importLockOwner is for the one lock that all imports share. Before 3.12 it is a pair of static variables.
func (r *Runtime) importLockOwner(v *view, lock native.Addr) (owner native.Addr, found bool) {
	defer v.clearError()
	if v.Interpreter.ImportLock != offsets.Absent {
		for _, interpreter := range r.listInterpreters(v) {
			if at := interpreter.Add(v.Interpreter.ImportLock); at == lock || v.pointer(at, 0) == lock {
				return v.pointer(at, wordSize), true
			}
		}
		return 0, false
	}
	if r.Module == nil {
		return 0, false
	}
	function, _ := r.Module.Symbol("_PyImport_ReleaseLock")
	for _, variable := range r.space.DataReferences(function) {
		if !r.Module.Variables().Contains(variable) || variable%wordSize != 0 {
			continue
		}
		// The function refers to the lock, to its owner, and to a small count.
		value := v.pointer(variable, 0)
		mapping, _ := r.space.MappingFrom(value)
		mayBeIdent := mapping.Contains(value) && mapping.Write && uint32(value) > 1<<12
		if value == lock {
			found = true
		} else if mayBeIdent {
			owner = value
		}
	}
	return owner, found
}
