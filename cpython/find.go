// Package cpython reads the state of a CPython interpreter from its memory. It runs none of the target's code, trusts
// none of its data, and touches nothing but the memory and the modules that it is given.
//
// Begin with [Find], which gives a [Runtime]. [Runtime.ThreadStates] lists its threads, and [Reader.Chain] reads the
// frames of one. [Runtime.Locals] writes their variables, [Runtime.TasksWith] lists tasks, and [Objects] answers
// questions about other objects. Inside the package, every read goes through a view (view.go).
package cpython

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// ErrNotPython means that a process has no interpreter loaded.
var ErrNotPython = errors.New("no CPython interpreter is loaded")

// A Runtime is one copy of CPython in a process. It is safe for concurrent use.
type Runtime struct {
	Version offsets.Version
	// Module is the executable or library that holds the interpreter.
	Module *native.Module

	space  *native.Space
	memo   *work.Memo
	layout *offsets.Layout // nil for an unsupported version
	traits traits
	// interpreters is the address of the head of their list.
	interpreters native.Addr
	// state is the address of _PyRuntime, or 0 in 2.7 and 3.6.
	state native.Addr
	// currentThread and collecting are the addresses of the variables that those two versions have instead.
	currentThread, collecting native.Addr
}

// Find looks for the interpreter by what the modules hold. Their names only set
// the order of the search. If the version cannot be read, Find returns an error
// together with a Runtime that has no threads.
func Find(space *native.Space, executable string) (*Runtime, error) {
	likelihood := func(m *native.Module) int {
		switch {
		case m.Path == executable:
			return 0
		case strings.HasPrefix(path.Base(m.Path), "libpython"):
			return 1
		}
		return 2
	}
	modules := slices.Clone(space.Modules())
	slices.SortStableFunc(modules, func(a, b *native.Module) int { return likelihood(a) - likelihood(b) })
	var idle *Runtime
	idleErr := ErrNotPython
	for _, locate := range []func(*Runtime) error{(*Runtime).locateBySymbols, (*Runtime).locateByScanning} {
		for _, module := range modules {
			r := &Runtime{Module: module, space: space, memo: space.Shared()}
			err := locate(r)
			if errors.Is(err, ErrNotPython) {
				continue
			}
			// A process may have loaded a second copy that it never started.
			if first, _ := native.ReadPointer(space, r.interpreters); err == nil && first != 0 {
				return r, nil
			}
			if idle == nil {
				idle = r
				idleErr = err
			}
		}
		if idle != nil {
			break
		}
	}
	return idle, idleErr
}

// variable allows for a copy relocation, which moves a library's variable into the executable.
func (r *Runtime) variable(name string) (native.Addr, bool) {
	symbol, found := r.Module.Symbol(name)
	if !found {
		return 0, false
	}
	if first := r.space.Modules()[0]; first != r.Module {
		_, isInterpreter := first.Export("Py_GetVersion")
		if copied, found := first.Export(name); found && !isInterpreter {
			return copied.Start, true
		}
	}
	return symbol.Start, true
}

func (r *Runtime) locateBySymbols() error {
	section, hasSection := r.Module.Section(".PyRuntime")
	_, exported := r.Module.Export("Py_GetVersion")
	if !exported && !hasSection {
		return ErrNotPython
	}
	var hasState bool
	r.state, hasState = r.variable("_PyRuntime")
	if !hasState {
		r.state = section.Start
		hasState = hasSection
	}
	if found, err := r.readDebugOffsets(); found {
		return err
	}
	version, found := r.exportedVersion()
	if !found {
		version, found = scanForVersion(r.readVariables())
	}
	if !found {
		return fmt.Errorf("%s looks like CPython, but its version is not in memory; it may not have started yet", r.Module.Path)
	}
	if err := r.useVersion(version); err != nil || hasState {
		return err
	}
	return r.locateStatics()
}

func (r *Runtime) readDebugOffsets() (found bool, err error) {
	table := make([]byte, offsets.DebugOffsetsSize)
	if r.state == 0 || r.space.Read(r.state, table) != nil || string(table[:len(offsets.Cookie)]) != offsets.Cookie {
		return false, nil
	}
	layout, err := offsets.FromDebugOffsets(table)
	if unsupported, ok := errors.AsType[offsets.UnsupportedError](err); ok {
		r.Version = unsupported.Version
	}
	if err == nil {
		r.useLayout(layout)
	}
	return true, err
}

func (r *Runtime) useVersion(version offsets.Version) error {
	r.Version = version
	layout, err := offsets.For(version)
	if err != nil {
		return err
	}
	if version.AtLeast(3, 13) {
		return fmt.Errorf("the _Py_DebugOffsets of CPython %s is missing or damaged", version)
	}
	if _, traced := r.Module.Export("_Py_ForgetReference"); traced {
		return fmt.Errorf("this CPython %s was built with Py_TRACE_REFS, which changes the layout of every object and is not supported", version)
	}
	r.useLayout(layout)
	return nil
}

func (r *Runtime) useLayout(layout *offsets.Layout) {
	if r.space.Arch() == native.ARM64 {
		layout.AdaptToARM64()
	}
	r.layout = layout
	r.Version = layout.Version
	r.traits = traitsOf(layout.Version)
	if r.state != 0 {
		r.interpreters = r.state.Add(layout.Runtime.Interpreters)
	}
}

// locateStatics finds the variables of 2.7 and 3.6 through the functions that read them.
func (r *Runtime) locateStatics() error {
	firstVariableOf := func(function string) native.Addr {
		code, _ := r.Module.Symbol(function)
		variables := r.Module.Variables()
		for _, addr := range r.space.DataReferences(code) {
			if variables.Contains(addr) {
				return addr
			}
		}
		return 0
	}
	r.interpreters = firstVariableOf("PyInterpreterState_Head")
	if r.interpreters == 0 {
		r.layout = nil
		return fmt.Errorf("cannot find the list of interpreters in %s", r.Module.Path)
	}
	r.currentThread, _ = r.variable("_PyThreadState_Current")
	r.collecting = firstVariableOf("PyGC_Collect")
	return nil
}

// EvalName returns the name of the C function that runs bytecode.
func (r *Runtime) EvalName() string {
	if r.Version.Major == 2 {
		return "PyEval_EvalFrameEx"
	}
	return "_PyEval_EvalFrameDefault"
}

// evalFunction returns the code of the eval function, or nil if the module has no symbol for it.
func (r *Runtime) evalFunction() native.Ranges {
	symbol, found := r.Module.Symbol(r.EvalName())
	if !found {
		return nil
	}
	if function := r.space.FunctionAt(symbol.Start); function != nil {
		return function
	}
	return native.Ranges{symbol}
}
