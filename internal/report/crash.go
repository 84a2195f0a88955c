package report

// Values of Crash.Kind.
const (
	NullDereference    = "null-dereference"
	InvalidAccess      = "invalid-access"
	InvalidJump        = "invalid-jump"
	StackOverflow      = "stack-overflow"
	Abort              = "abort"
	Assertion          = "assertion"
	HeapCorruption     = "heap-corruption"
	UncaughtException  = "uncaught-exception"
	FatalPythonError   = "fatal-python-error"
	BusError           = "bus-error"
	IllegalInstruction = "illegal-instruction"
	Arithmetic         = "arithmetic"
)

// Values of Crash.SentBy.
const (
	Itself         = "itself"
	AnotherProcess = "another process"
)

// A Crash is why a process died.
type Crash struct {
	TID    int    `json:"tid"`
	Signal string `json:"signal"`
	// Address is a pointer because 0 is the commonest value.
	Address *Addr `json:"address,omitempty"`
	// Kind is left out for a signal that was sent and says nothing of a fault.
	Kind  string `json:"kind,omitempty"`
	Title string `json:"title,omitempty"`

	SentBy    string `json:"sent_by,omitempty"`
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

	Signature string `json:"signature,omitempty"`
}
