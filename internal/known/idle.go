package known

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Where an idle worker of a server or a pool waits for its next job.
var (
	idleSyscalls = pattern{prefixes: []string{"epoll_", "accept"}}
	idlePlaces   = []Place{{"/multiprocessing/queues.py", "get"}, {"/billiard/pool.py", "receive"},
		{"/gevent/_threading.py", "get acquire_with_timeout"}}
	// longPolls are requests that a healthy server may leave unanswered.
	longPolls = pattern{exact: []string{
		"blpop", "brpop", "blmpop", "blmove", "brpoplpush", "bzpopmin", "bzpopmax", "xread", "xreadgroup", "listen", "get_message",
		"notifies", "drain_events", "start_consuming", "receive_message", "receive_messages", "watch", "idle_check", "get_updates",
	}}
)

// IsIdleSyscall reports whether a system call is one in which a server waits for clients.
func IsIdleSyscall(name string) bool { return idleSyscalls.matches(name) }

// IsIdleSite reports whether a site is where a pool's worker waits for its next job.
func IsIdleSite(site *report.Site) bool { return isAt(idlePlaces, site) }

// IsLongPoll reports whether a site is a library's way to wait for news.
func IsLongPoll(site *report.Site) bool {
	return site.Kind == report.Python && longPolls.matches(site.Function) && originOf(site) == report.FromPackage
}

// RunsPool reports whether a site is one of the threads by which multiprocessing.Pool passes on jobs and results.
func RunsPool(site *report.Site) bool {
	return isAt([]Place{{"/multiprocessing/pool.py", "_handle_tasks _handle_results"}}, site)
}

// A LoopLibrary is what runs an event loop.
type LoopLibrary int

// The libraries.
const (
	NoLoop LoopLibrary = iota
	AsyncioLoop
	UVLoop
	TrioLoop
)

// LoopIn finds the innermost event loop on a stack, and whether it is running a task or a callback.
func LoopIn(frames []report.Frame) (library LoopLibrary, busy bool) {
	runsPython := false
	runsOthers := false
	for _, f := range slices.Backward(frames) {
		switch {
		case f.Kind == report.Native:
			if strings.Contains(f.Module, "/uvloop/") {
				return UVLoop, runsPython
			}
			continue
		case f.Function == "_run" && strings.HasSuffix(f.File, "/asyncio/events.py"):
			return AsyncioLoop, true
		case f.Function == "run_forever" && strings.HasSuffix(f.File, "/asyncio/base_events.py"):
			return AsyncioLoop, false
		case f.Function == "run" && strings.HasSuffix(f.File, "/trio/_core/_run.py"):
			return TrioLoop, runsOthers
		}
		runsPython = true
		runsOthers = runsOthers || !strings.Contains(f.File, "/trio/_core/")
	}
	return NoLoop, false
}

// MayRunLoop is a quick test, by the name of a Python file or a module on a stack, of whether there may be tasks.
func MayRunLoop(file string) bool {
	return strings.Contains(file, "/asyncio/") || strings.Contains(file, "/uvloop/") || strings.Contains(file, "/trio/")
}

// IsGevent reports whether a module is part of gevent.
func IsGevent(module string) bool { return strings.Contains(module, "/gevent/") }

// RunsHub reports whether a site is gevent's event loop.
func RunsHub(site *report.Site) bool { return isAt([]Place{{"/gevent/hub.py", "run"}}, site) }

// BlocksLoopByDesign reports whether a site runs a notebook's cell or a debugger's prompt.
func BlocksLoopByDesign(site *report.Site) bool {
	return isAt([]Place{{"/IPython/core/interactiveshell.py", "run_code"}, {"/pdb.py", "interaction"}}, site)
}

// ShutsDown reports whether a site on the main thread shows that the program has ended.
func ShutsDown(site *report.Site) bool {
	return JoinsAtExit(site) || site.Kind == report.Native && site.Role != "" && Finalizes(site.Function)
}

// JoinsAtExit reports whether a site is where the interpreter waits for the threads that are no daemons.
func JoinsAtExit(site *report.Site) bool { return isAt([]Place{{"/threading.py", "_shutdown"}}, site) }

// ThreadPoolOf names the library of a module that starts threads of its own, and does not start them again after a fork.
func ThreadPoolOf(module string) string {
	switch stemOf(module) {
	case "libgomp":
		return "OpenMP"
	case "cygrpc", "libgrpc", "libgpr":
		return "gRPC"
	}
	return ""
}

// IsSQLite reports whether a module has SQLite's code, which waits for a lock by taking naps.
func IsSQLite(module string) bool {
	return slices.Contains([]string{"libsqlite3", "_sqlite3", "apsw"}, stemOf(module))
}

// GuardsStatic reports whether a function waits for another thread to initialise a C++ static.
func GuardsStatic(function string) bool { return function == "__cxa_guard_acquire" }

// StopsTheWorld reports whether a function waits for the other threads of a free-threaded interpreter.
func StopsTheWorld(function string) bool {
	return strings.HasPrefix(function, "stop_the_world") || strings.HasPrefix(function, "_PyEval_StopTheWorld")
}

// Reattaches reports whether a function waits for the world to be started again.
func Reattaches(function string) bool {
	return function == "_PyThreadState_Attach" || function == "tstate_wait_attach"
}

var machinery = map[string][]Place{
	"threading": {{"/threading.py", "_bootstrap _bootstrap_inner run __bootstrap __bootstrap_inner"}},
	"the event loop": {
		{"/asyncio/runners.py", ""}, {"/asyncio/base_events.py",
			"run_until_complete run_forever _run_once"}, {"/asyncio/events.py", "_run"},
		{"/uvloop/__init__.py", ""}, {"/trio/_core/_run.py", "run unrolled_run"},
	},
}

// MachineryOf names what a site is part of, if it only starts a thread or turns an event loop.
func MachineryOf(site *report.Site) string {
	if site.Kind == report.Python && !InLibrary(site) {
		return ""
	}
	for name, places := range machinery {
		if isAt(places, site) {
			return name
		}
	}
	if strings.Contains(site.Module, "/uvloop/") || strings.Contains(site.Module, "/libuv.") {
		return "the event loop"
	}
	return ""
}

// Communicates reports whether a function reads a child's output to its end.
func Communicates(file, function string) bool {
	return Place{"/subprocess.py", "communicate"}.Has(file, function)
}

// AwaitsWorker reports whether a site is where a process waits for word from another, through multiprocessing.
func AwaitsWorker(site *report.Site) bool {
	return isAt([]Place{{"/multiprocessing/queues.py", "get join"}, {"/multiprocessing/connection.py", "recv recv_bytes"}},
		site)
}
