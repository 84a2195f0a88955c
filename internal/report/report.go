// Package report is the plain data of a report, exactly as its JSON has it.
// docs/json.md describes each field. What is not known is left out.
package report

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Schema is the version of the format. Adding a field does not change it.
const Schema = 1

// A Report is one JSON document.
type Report struct {
	Schema int   `json:"schema"`
	Hang   *Hang `json:"hang,omitempty"`
	// Findings is nil only in a report that was saved before there were any.
	Findings []*Finding `json:"findings,omitzero"`
	// Tree says that the processes are a family, each after its parent.
	Tree      bool       `json:"tree,omitempty"`
	Processes []*Process `json:"processes"`
	// Warnings are about processes that are missing from the report.
	Warnings []string `json:"warnings,omitempty"`
}

// New returns a report with no findings yet.
func New(processes ...*Process) *Report {
	return &Report{Schema: Schema, Findings: []*Finding{}, Processes: append([]*Process{}, processes...)}
}

// A Process is one process at one time.
type Process struct {
	PID       int `json:"pid"`
	ParentPID int `json:"parent_pid,omitempty"`
	// Forked is set if it has not called exec since it was forked.
	Forked        bool      `json:"forked,omitempty"`
	Executable    string    `json:"executable,omitempty"`
	Command       []string  `json:"command,omitempty"`
	PythonVersion string    `json:"python_version,omitempty"`
	FreeThreaded  bool      `json:"free_threaded,omitempty"`
	Time          time.Time `json:"time,omitzero"`
	// Test and Worker are as in Crash. They are read only for a crash or a hang.
	Test   string `json:"test,omitempty"`
	Worker string `json:"worker,omitempty"`
	// Core is the file that the process was read from, if it was.
	Core       string    `json:"core,omitempty"`
	Crash      *Crash    `json:"crash,omitempty"`
	Collecting bool      `json:"collecting,omitempty"`
	Warnings   []string  `json:"warnings"`
	Threads    []*Thread `json:"threads"`
	// Tasks is nil unless they were asked for.
	Tasks []*Task `json:"tasks,omitzero"`
}

// Values of Task.Kind.
const (
	Asyncio  = "asyncio"
	Greenlet = "greenlet"
)

// A Task is a suspended asyncio task or greenlet.
type Task struct {
	// ID is the address of the object, by which Awaits names others.
	ID     Addr   `json:"id"`
	Kind   string `json:"kind"`
	Name   string `json:"name,omitempty"`
	Awaits []Addr `json:"awaits,omitempty"`
	Unsure string `json:"unsure,omitempty"`
	// Frames is outermost first.
	Frames []Frame `json:"frames"`
}

// Values of Thread.GIL.
const (
	Holding = "holding"
	Waiting = "waiting"
)

// A Thread is one OS thread.
type Thread struct {
	TID     int    `json:"tid"`
	Name    string `json:"name,omitempty"`
	State   string `json:"state,omitempty"`
	Syscall string `json:"syscall,omitempty"`
	GIL     string `json:"gil,omitempty"`
	Wait    *Wait  `json:"wait,omitempty"`
	// Holds are the locks whose with blocks it is inside. They are read only if some thread may wait for them.
	Holds      []LockID `json:"-"`
	Collecting bool     `json:"collecting,omitempty"`
	StackBase  Addr     `json:"stack_base,omitempty"`
	StackTop   Addr     `json:"stack_top,omitempty"`
	// Incomplete is set if unwinding did not reach the thread's first C frame.
	Incomplete bool `json:"incomplete,omitempty"`
	// InGreenlet is set if Frames are those of a greenlet other than the thread's main one.
	InGreenlet bool `json:"in_greenlet,omitempty"`
	// Unsure says why Python frames may be missing or out of place.
	Unsure string `json:"unsure,omitempty"`
	// Frames is outermost first.
	Frames []Frame `json:"frames"`
}

// A Frame is one call.
type Frame struct {
	*Site
	SP        Addr   `json:"sp,omitempty"`
	CFA       Addr   `json:"cfa,omitempty"`
	UnwoundBy string `json:"unwound_by,omitempty"`
	PairedBy  string `json:"paired_by,omitempty"`
	Eval      bool   `json:"eval,omitempty"`
	// Gap is set if C frames may be missing between this one and the next inner one.
	Gap bool `json:"gap,omitempty"`
	// Unverified is set if the frame rests on a search of the stack, and may be left from a call that has returned.
	Unverified bool    `json:"unverified,omitempty"`
	Locals     []Local `json:"locals,omitempty"`
}

// A Local is a variable, with its value as repr would give it.
type Local struct {
	Name     string `json:"name"`
	Value    string `json:"value"`
	Argument bool   `json:"argument,omitempty"`
}

// Values of Site.Kind.
const (
	Native = "native"
	Python = "python"
)

// Values of Site.Role. The program's own code and its libraries have none.
const (
	Interpreter = "interpreter"
	System      = "system"
)

// A Site is a place in code. Frames at the same place may share one.
type Site struct {
	Kind     string `json:"kind"`
	Function string `json:"function,omitempty"`
	Qualname string `json:"qualname,omitempty"`
	Symbol   string `json:"symbol,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Source   string `json:"source,omitempty"`
	// SourceChanged is set if the file is newer than the running code may be.
	SourceChanged bool   `json:"source_changed,omitempty"`
	Module        string `json:"module,omitempty"`
	Offset        Addr   `json:"offset,omitempty"`
	Role          string `json:"role,omitempty"`
	// PC is a pointer because 0 is a real value, after a call through NULL.
	PC          *Addr `json:"pc,omitempty"`
	Inlined     bool  `json:"inlined,omitempty"`
	SignalFrame bool  `json:"signal_frame,omitempty"`
	// Generated is set for Cython's code, whose name and position above are those of its source.
	Generated *Generated `json:"generated,omitempty"`
}

// Generated is a place in the C code that Cython wrote.
type Generated struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// CFunction is Function as the C compiler saw it.
func (s *Site) CFunction() string {
	if s.Generated != nil {
		return s.Generated.Function
	}
	return s.Function
}

// InStandardLibrary goes by a Python site's path.
func (s *Site) InStandardLibrary() bool {
	installed := strings.Contains(s.File, "/lib/python") || strings.Contains(s.File, "/lib64/python")
	return installed && !strings.Contains(s.File, "-packages/") || strings.HasPrefix(s.File, "<frozen ")
}

// InLibrary is also true of an installed package.
func (s *Site) InLibrary() bool {
	return s.InStandardLibrary() || strings.Contains(s.File, "-packages/")
}

// InTestRunner reports whether a site is in the Python code of pytest or its machinery.
func (s *Site) InTestRunner() bool {
	if s.Kind != Python {
		return false
	}
	for _, dir := range []string{"/_pytest/", "/pluggy/", "-packages/pytest/", "-packages/xdist/", "-packages/execnet/"} {
		if strings.Contains(s.File, dir) {
			return true
		}
	}
	return strings.HasSuffix(s.File, "/bin/pytest")
}

// An Addr is an address. JSON has it as a hex string, since many readers round large numbers.
type Addr uint64

func (a Addr) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

func (a Addr) MarshalText() ([]byte, error) {
	return strconv.AppendUint(append(make([]byte, 0, 18), "0x"...), uint64(a), 16), nil
}

func (a *Addr) UnmarshalText(text []byte) error {
	digits, prefixed := strings.CutPrefix(string(text), "0x")
	value, err := strconv.ParseUint(digits, 16, 64)
	if !prefixed || err != nil {
		return errors.New("an address must be a hex string that begins with 0x")
	}
	*a = Addr(value)
	return nil
}
