package inspect

import (
	"strings"

	"github.com/pystackx/pystackx/native"
)

// currentTest reads two variables from the C library's environment, which Python
// keeps up to date. /proc/PID/environ has only what the process started with.
func (in *inspection) currentTest() (test, worker string) {
	const maxVariables, longestValue = 1 << 14, 4096
	wanted := map[string]*string{"PYTEST_CURRENT_TEST=": &test, "PYTEST_XDIST_WORKER=": &worker}
	mem := native.NewSnapshot(in.space, 16)
	list, _ := native.ReadPointer(mem, in.environment())
	name := make([]byte, len("PYTEST_CURRENT_TEST=")) // as long as the other
	for i := range maxVariables {
		variable, err := native.ReadPointer(mem, list.Add(8*i))
		if variable == 0 || err != nil {
			break
		}
		if mem.Read(variable, name) == nil && wanted[string(name)] != nil {
			*wanted[string(name)], _ = native.ReadString(in.space, variable.Add(len(name)), longestValue)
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
func (in *inspection) environment() (addr native.Addr) {
	for _, module := range in.space.Modules() {
		isExecutable := module.Path == in.info.Executable
		if !isExecutable && !strings.Contains(module.Path, "/libc.") && !strings.Contains(module.Path, "/libc-") && !strings.Contains(module.Path, "/ld-musl") {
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
