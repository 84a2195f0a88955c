package capture

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
)

// Getenv reads some variables from the C library's environment, which Python keeps up to date.
// /proc/PID/environ has only what the process started with.
func (p *Process) Getenv(names ...string) map[string]string {
	const maxVariables, longestName, longestValue = 1 << 14, 32, 4096
	values, mem := map[string]string{}, native.NewSnapshot(p.Space, 16)
	list, _ := native.ReadPointer(mem, p.environment())
	for i := range maxVariables {
		variable, err := native.ReadPointer(mem, list.Add(8*i))
		if variable == 0 || err != nil {
			break
		}
		start, _ := native.ReadString(mem, variable, longestName)
		if name, _, found := strings.Cut(start, "="); found && slices.Contains(names, name) {
			values[name], _ = native.ReadString(mem, variable.Add(len(name)+1), longestValue)
		}
	}
	return values
}

// environment returns the address of "environ". An executable's own copy of it is the one in use.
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
