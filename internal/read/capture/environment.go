package capture

import (
	"iter"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
)

const (
	pointerSize = 8
	// environmentBlocks is the size of the snapshot through which variables are read.
	environmentBlocks = 16
	// maxEnvironment bounds the bytes that are read of the first environment, and of what has been set since.
	maxEnvironment = 8 << 20
)

// Getenv reads some variables from the C library's environment, which Python keeps up to date.
// /proc/PID/environ has only what the process started with.
func (p *Process) Getenv(names ...string) map[string]string {
	const longestName, longestValue = 32, 4096
	values := map[string]string{}
	mem := native.NewSnapshot(p.Space, environmentBlocks)
	for variable := range p.variables(mem) {
		start, _ := native.ReadString(mem, variable, longestName)
		if name, _, found := strings.Cut(start, "="); found && slices.Contains(names, name) {
			values[name], _ = native.ReadString(mem, variable.Add(len(name)+1), longestValue)
		}
	}
	return values
}

// Environment returns, as "NAME=value", the variables that the process began with and the variables that it has set
// since. The result is for learning secrets, so it includes removed variables, and no report may keep it.
func (p *Process) Environment() []string {
	const longestVariable = 128 << 10
	mem := native.NewSnapshot(p.Space, environmentBlocks)
	all, first := p.firstEnvironment(mem)
	room := maxEnvironment
	for variable := range p.variables(mem) {
		if room > 0 && !first.Contains(variable) {
			text, _ := native.ReadString(mem, variable, longestVariable)
			all = append(all, text)
			room -= len(text)
		}
	}
	return all
}

// firstEnvironment reads the strings that the kernel put after the arguments, at the top of the main thread's stack.
// Unlike /proc/PID/environ, the stack is in a core too.
func (p *Process) firstEnvironment(mem native.Memory) (variables []string, place native.Range) {
	// The stack begins with the count of arguments, and then a pointer to each.
	count, _ := native.ReadPointer(mem, p.Info.StackStart)
	lastArgument, _ := native.ReadPointer(mem, p.Info.StackStart+count*pointerSize)
	stack, _ := p.Space.MappingFrom(p.Info.StackStart)
	if !stack.Contains(lastArgument) {
		return nil, native.Range{}
	}
	block := make([]byte, min(stack.End-lastArgument, maxEnvironment))
	if p.Space.Read(lastArgument, block) != nil {
		return nil, native.Range{}
	}
	texts := strings.Split(strings.TrimRight(string(block), "\x00"), "\x00")
	return texts[1:], native.Range{Start: lastArgument, End: lastArgument.Add(len(block))}
}

// variables yields the address of each string in the C library's environment.
func (p *Process) variables(mem native.Memory) iter.Seq[native.Addr] {
	const maxVariables = 1 << 14
	return func(yield func(native.Addr) bool) {
		list, _ := native.ReadPointer(mem, p.environment())
		for i := range maxVariables {
			variable, err := native.ReadPointer(mem, list.Add(pointerSize*i))
			if variable == 0 || err != nil || !yield(variable) {
				return
			}
		}
	}
}

// environment returns the address of "environ". If the executable has a copy of the variable, the copy is in use.
func (p *Process) environment() (addr native.Addr) {
	for _, module := range p.Space.Modules() {
		isExecutable := module.Path == p.Info.Executable
		if !isExecutable && !known.LibraryOf(module.Path).IsLibc() {
			continue
		}
		for _, name := range []string{"__environ", "environ"} {
			if variable, found := module.Export(name); found && (isExecutable || addr == 0) {
				addr = variable.Start
			}
		}
	}
	return addr
}
