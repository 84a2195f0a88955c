package report

// A WaitKind is what sort of thing is awaited.
type WaitKind string

// Values of Wait.Kind. docs/hangs.md describes each.
const (
	OnGIL         WaitKind = "gil"
	OnMutex       WaitKind = "mutex"
	OnRWLock      WaitKind = "rwlock"
	OnPyMutex     WaitKind = "pymutex"
	OnCondvar     WaitKind = "condvar"
	OnLock        WaitKind = "lock"
	OnProcessLock WaitKind = "process-lock"
	OnImport      WaitKind = "import"
	OnQueue       WaitKind = "queue"
	OnJoin        WaitKind = "join"
	OnChild       WaitKind = "child"
	OnPipe        WaitKind = "pipe"
	OnSocket      WaitKind = "socket"
	OnFile        WaitKind = "file"
	OnFileLock    WaitKind = "file-lock"
	OnRLock       WaitKind = "rlock"
	OnStreamLock  WaitKind = "stream-lock"
	OnSemaphore   WaitKind = "semaphore"
	OnCondition   WaitKind = "condition"
	OnEvent       WaitKind = "event"
	OnBarrier     WaitKind = "barrier"
	OnFuture      WaitKind = "future"
	OnSleep       WaitKind = "sleep"
)

// A Wait is what a sleeping thread waits for.
type Wait struct {
	Kind WaitKind `json:"kind"`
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

	// Lock is set if the owner has to be inferred, from [Thread.Holds].
	Lock LockID `json:"lock,omitzero"`
}

// A LockID is the same for all who share a lock: a place in a file or, if Inode is 0, in the process at hand.
type LockID struct {
	Device uint64 `json:"device,omitempty"`
	Inode  uint64 `json:"inode,omitempty"`
	// Offset is an address if there is no file.
	Offset Addr `json:"offset"`
}

// A Writer is a thread that is blocked on a full pipe.
type Writer struct {
	PID  int    `json:"pid"`
	TID  int    `json:"tid"`
	Pipe string `json:"pipe"`
	// FD is the writer's descriptor for it.
	FD int `json:"fd"`
}

// A FindingKind is what sort of trouble was found.
type FindingKind string

// Values of Finding.Kind, gravest first.
const (
	Deadlock     FindingKind = "deadlock"
	OrphanedLock FindingKind = "orphaned-lock"
	FullPipe     FindingKind = "full-pipe"
	Contention   FindingKind = "contention"
)

// A Finding is a reason why threads make no progress.
type Finding struct {
	Kind    FindingKind `json:"kind"`
	Summary string      `json:"summary"`
	TIDs    []int       `json:"tids"`
	PIDs    []int       `json:"pids"`
	Steps   []Step      `json:"steps"`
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
