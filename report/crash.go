package report

// A CrashKind is what went wrong.
type CrashKind string

// Values of Crash.Kind.
const (
	NullDereference    CrashKind = "null-dereference"
	InvalidAccess      CrashKind = "invalid-access"
	InvalidJump        CrashKind = "invalid-jump"
	StackOverflow      CrashKind = "stack-overflow"
	Abort              CrashKind = "abort"
	Assertion          CrashKind = "assertion"
	HeapCorruption     CrashKind = "heap-corruption"
	UncaughtException  CrashKind = "uncaught-exception"
	FatalPythonError   CrashKind = "fatal-python-error"
	BusError           CrashKind = "bus-error"
	IllegalInstruction CrashKind = "illegal-instruction"
	Arithmetic         CrashKind = "arithmetic"
)

// A Sender is who sent a signal.
type Sender string

// Values of Crash.SentBy.
const (
	Itself         Sender = "itself"
	AnotherProcess Sender = "another process"
)

// A Crash is why a process died.
type Crash struct {
	TID    int    `json:"tid"`
	Signal string `json:"signal"`
	// Address is a pointer because 0 is the commonest value.
	Address *Addr `json:"address,omitempty"`
	// Kind is left out for a signal that was sent and says nothing of a fault.
	Kind  CrashKind `json:"kind,omitempty"`
	Title string    `json:"title,omitempty"`

	SentBy    Sender `json:"sent_by,omitempty"`
	SenderPID int    `json:"sender_pid,omitempty"`

	// Message is the last words of the C library, the C++ runtime or the interpreter.
	Message         string `json:"message,omitempty"`
	CxxException    string `json:"cxx_exception,omitempty"`
	PythonException string `json:"python_exception,omitempty"`

	// Frame is the C frame to blame, and PythonFrame the line that led there.
	Frame       *Frame `json:"frame,omitempty"`
	PythonFrame *Frame `json:"python_frame,omitempty"`
	// Cycle is the functions that filled the stack, outermost first, Repeats times over.
	Cycle   []string `json:"cycle,omitempty"`
	Repeats int      `json:"repeats,omitempty"`

	// Test is pytest's node id for the test that was running, and Worker the xdist worker that ran it.
	Test      string `json:"test,omitempty"`
	Worker    string `json:"worker,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// A HangReason is what made run dump a tree.
type HangReason string

// Values of Hang.Reason.
const (
	Timeout     HangReason = "timeout"
	IdleTimeout HangReason = "idle-timeout"
	Terminated  HangReason = "terminated"
	Requested   HangReason = "requested"
)

// A Hang is why a whole process tree was dumped.
type Hang struct {
	Reason HangReason `json:"reason"`
	// Seconds is how long the command had run or, for an idle time-out, been silent.
	Seconds   float64 `json:"seconds"`
	Title     string  `json:"title,omitempty"`
	Signature string  `json:"signature,omitempty"`
	// Stuck is where the processes that matter most were.
	Stuck []Stuck `json:"stuck,omitempty"`
}

// Stuck is the innermost line of the program's own code in one process's main thread.
type Stuck struct {
	PID         int    `json:"pid"`
	Test        string `json:"test,omitempty"`
	Worker      string `json:"worker,omitempty"`
	PythonFrame *Frame `json:"python_frame,omitempty"`
}
