package known

import (
	"strings"

	"github.com/pystackx/pystackx/report"
)

var gevent = pythonLibrary{
	waiters: []Waiter{
		{Place: Place{"/gevent/thread.py", "acquire"}, Kind: report.OnLock, Object: "self", Timeout: "timeout"},
		{
			Place: Place{"/gevent/lock.py", "acquire"}, Class: "RLock",
			Kind: report.OnRLock, Object: "self", Owner: "self._owner", Timeout: "timeout",
		},
		{Place: Place{"/gevent/hub.py", "sleep"}, Kind: report.OnSleep, Timeout: "seconds"},
		{Place: Place{"/gevent/_socketcommon.py", "recv recv_into send _internal_connect"}, Kind: report.OnSocket, Object: "self._sock"},
		{Place: Place{"/gevent/ssl.py", "read send do_handshake"}, Kind: report.OnSocket, Object: "self._sock"},
	},
	deadlines: []pathFromClass{{"Timeout", "seconds"}},
	idle:      []Place{{"/gevent/_threading.py", "get acquire_with_timeout"}},
}

// IsGevent reports whether a module is part of gevent.
func IsGevent(module string) bool { return strings.Contains(module, "/gevent/") }

// RunsHub reports whether a site is gevent's event loop. That loop is a greenlet of its own, so unlike the loops
// of [LoopIn] it is on no stack while it is busy.
func RunsHub(site *report.Site) bool { return isAt([]Place{{"/gevent/hub.py", "run"}}, site) }
