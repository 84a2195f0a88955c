package crash

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
)

// The variables, as they begin in the environment.
const testVariable, workerVariable = "PYTEST_CURRENT_TEST=", "PYTEST_XDIST_WORKER="

// environmentValues reads the C library's environment, which Python keeps up to date.
// /proc/PID/environ has only what the process started with. The prefixes are all of one length.
func environmentValues(p *capture.Process, prefixes ...string) []string {
	const maxVariables, longestValue = 1 << 14, 4096
	values := make([]string, len(prefixes))
	mem := native.NewSnapshot(p.Space, 16)
	list, _ := native.ReadPointer(mem, environment(p))
	name := make([]byte, len(prefixes[0]))
	for i := range maxVariables {
		variable, err := native.ReadPointer(mem, list.Add(8*i))
		if variable == 0 || err != nil {
			break
		}
		if mem.Read(variable, name) != nil {
			continue
		}
		if at := slices.Index(prefixes, string(name)); at >= 0 {
			values[at], _ = native.ReadString(p.Space, variable.Add(len(name)), longestValue)
		}
	}
	return values
}

// CurrentTest returns pytest's node id for the test that is running, and the xdist worker.
func CurrentTest(p *capture.Process) (test, worker string) {
	values := environmentValues(p, testVariable, workerVariable)
	test, worker = values[0], values[1]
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
