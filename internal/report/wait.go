package report

import "strconv"

// Values of Wait.Kind that the program acts on. docs/hangs.md lists all.
const (
	OnGIL         = "gil"
	OnMutex       = "mutex"
	OnRWLock      = "rwlock"
	OnPyMutex     = "pymutex"
	OnCondvar     = "condvar"
	OnLock        = "lock"
	OnProcessLock = "process-lock"
	OnImport      = "import"
	OnQueue       = "queue"
	OnJoin        = "join"
	OnChild       = "child"
	OnPipe        = "pipe"
	OnSocket      = "socket"
	OnFile        = "file"
	OnFileLock    = "file-lock"
	OnSleep       = "sleep"
)

// A Wait is what a sleeping thread waits for.
type Wait struct {
	Kind string `json:"kind"`
	// Name says which: a module, a file, a socket's addresses or a queue's method.
	Name    string `json:"name,omitempty"`
	Address Addr   `json:"address,omitempty"`
	Timed   bool   `json:"timed,omitempty"`
	// OwnerTID is the thread that can end the wait. OwnerPID is set if that is, or may be, in another process.
	OwnerTID  int  `json:"owner_tid,omitempty"`
	OwnerPID  int  `json:"owner_pid,omitempty"`
	Inferred  bool `json:"inferred,omitempty"`
	OwnerGone bool `json:"owner_gone,omitempty"`
	// BlockedWriter is set if what is awaited is itself waiting for this process to read a pipe.
	BlockedWriter *Writer `json:"blocked_writer,omitempty"`

	// Lock is set if the owner has to be inferred.
	Lock LockID `json:"-"`
}

// A LockID is the same for all who share a lock: a place in a file, or else in one process.
type LockID struct{ Device, Inode, Offset uint64 }

// A Writer is a thread that is blocked on a full pipe.
type Writer struct {
	PID  int    `json:"pid"`
	TID  int    `json:"tid"`
	Pipe string `json:"pipe"`
	// FD is the writer's descriptor for it.
	FD int `json:"fd"`
}

// IsLock reports whether the thing awaited is held by one and then passed on.
func (w *Wait) IsLock() bool {
	switch w.Kind {
	case OnGIL, OnMutex, OnRWLock, OnPyMutex, OnLock, "rlock", "stream-lock", OnProcessLock, OnImport, OnFileLock:
		return true
	}
	return false
}

// Object names what is awaited, to follow "waits for".
func (w *Wait) Object() string {
	switch {
	case w.Kind == OnImport && w.Name != "":
		return "the import lock of " + w.Name
	case w.Kind == OnFileLock && w.Name != "":
		return "a lock on " + w.Name
	case w.Kind == OnQueue && w.Name != "":
		return "Queue." + w.Name
	case w.Kind == OnChild && w.OwnerPID != 0:
		return "child process " + strconv.Itoa(w.OwnerPID)
	}
	if name, known := map[string]string{
		OnGIL: "the GIL", OnMutex: "a pthread mutex", OnRWLock: "a pthread rwlock", OnCondvar: "a pthread condition variable",
		OnPyMutex: "a PyMutex", OnLock: "a Lock", "rlock": "an RLock", OnProcessLock: "a multiprocessing lock",
		"stream-lock": "a buffered file's lock", "semaphore": "a Semaphore", "condition": "a Condition", "event": "an Event",
		"barrier": "a Barrier", "future": "a Future", OnImport: "the import lock", OnJoin: "a thread to end",
		OnChild: "a child process", OnFileLock: "a file lock", OnQueue: "a Queue",
	}[w.Kind]; known {
		return name
	}
	return "a " + w.Kind
}

// Values of Finding.Kind, gravest first.
const (
	Deadlock     = "deadlock"
	OrphanedLock = "orphaned-lock"
	FullPipe     = "full-pipe"
	Contention   = "contention"
)

// A Finding is a reason why threads make no progress.
type Finding struct {
	Kind    string `json:"kind"`
	Summary string `json:"summary"`
	TIDs    []int  `json:"tids"`
	PIDs    []int  `json:"pids"`
	Steps   []Step `json:"steps"`
	// Queued is how many other threads wait, in the end, for a deadlock.
	Queued int `json:"queued,omitempty"`
	// Inferred is set if it rests on an owner that is recorded nowhere.
	Inferred bool `json:"inferred,omitempty"`
	// Confirmed is set if its threads slept on, and a second reading agreed.
	Confirmed bool `json:"confirmed,omitempty"`
}

// A Step is one thread's part in a finding.
type Step struct {
	PID         int    `json:"pid"`
	TID         int    `json:"tid"`
	Summary     string `json:"summary"`
	PythonFrame *Frame `json:"python_frame,omitempty"`
	// Frame is the program's own C code below that, if any.
	Frame *Frame `json:"frame,omitempty"`
}
