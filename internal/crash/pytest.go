package crash

import (
	"strings"

	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
)

// CurrentTest reads two variables from the C library's environment, which Python
// keeps up to date. /proc/PID/environ has only what the process started with.
func CurrentTest(p *capture.Process) (test, worker string) {
	const maxVariables, longestValue = 1 << 14, 4096
	wanted := map[string]*string{"PYTEST_CURRENT_TEST=": &test, "PYTEST_XDIST_WORKER=": &worker}
	mem := native.NewSnapshot(p.Space, 16)
	list, _ := native.ReadPointer(mem, environment(p))
	name := make([]byte, len("PYTEST_CURRENT_TEST=")) // as long as the other
	for i := range maxVariables {
		variable, err := native.ReadPointer(mem, list.Add(8*i))
		if variable == 0 || err != nil {
			break
		}
		if mem.Read(variable, name) == nil && wanted[string(name)] != nil {
			*wanted[string(name)], _ = native.ReadString(p.Space, variable.Add(len(name)), longestValue)
		}
	}
	for _, phase := range []string{" (setup)", " (call)", " (teardown)"} {
		if id, found := strings.CutSuffix(test, phase); found {
			return id, worker
		}
	}
	return test, worker
}

// environment returns the address of "environ". An executable's own copy of it is the one in use.
func environment(p *capture.Process) (addr native.Addr) {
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
