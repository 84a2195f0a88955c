package known

import (
	"slices"

	"github.com/pystackx/pystackx/report"
)

var (
	idleSyscalls = pattern{prefixes: []string{"epoll_", "accept"}}
	// longPolls are requests that a healthy server may leave unanswered, in whatever package they are.
	longPolls = pattern{exact: []string{
		"blpop", "brpop", "blmpop", "blmove", "brpoplpush", "bzpopmin", "bzpopmax", "xread", "xreadgroup", "listen",
		"get_message", "notifies", "drain_events", "start_consuming", "receive_message", "receive_messages", "watch",
		"idle_check", "get_updates",
	}}
)

// IsIdleSyscall reports whether a system call is one in which a server waits for clients.
func IsIdleSyscall(name string) bool { return idleSyscalls.matches(name) }

// IsIdleSite reports whether a site is where a pool's worker waits for its next job.
func IsIdleSite(site *report.Site) bool {
	return isInAnyLibrary(site, func(l *pythonLibrary) []Place { return l.idle })
}

// IsLongPoll reports whether a site is a library's way to wait for news.
func IsLongPoll(site *report.Site) bool {
	return site.Kind == report.Python && longPolls.matches(site.Function) && originOf(site) == report.FromPackage
}

// RunsPool reports whether a site is in one of the threads by which a pool passes on jobs and results.
func RunsPool(site *report.Site) bool {
	return isInAnyLibrary(site, func(l *pythonLibrary) []Place { return l.runsPool })
}

// AwaitsWorker reports whether a site is where a process waits for word from another process.
func AwaitsWorker(site *report.Site) bool {
	return isInAnyLibrary(site, func(l *pythonLibrary) []Place { return l.awaitsWorker })
}

// JoinsAtExit reports whether a site is where the interpreter waits for the threads that are no daemons.
func JoinsAtExit(site *report.Site) bool {
	return isInAnyLibrary(site, func(l *pythonLibrary) []Place { return l.joinsAtExit })
}

// ShutsDown reports whether a site on the main thread shows that the program has ended.
func ShutsDown(site *report.Site) bool {
	if site.Kind == report.Native {
		return site.Role != "" && Finalizes(site.Function)
	}
	return JoinsAtExit(site)
}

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
