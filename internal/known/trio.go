package known

import "github.com/pystackx/pystackx/report"

const trioSync = "/trio/_sync.py"

var trio = pythonLibrary{
	waiters: []Waiter{
		{Place: Place{trioSync, "acquire"}, Class: "_LockImpl", Kind: report.OnLock, Object: "self", Owner: "self._owner"},
		{Place: Place{trioSync, "acquire"}, Class: "Semaphore", Kind: report.OnSemaphore, Object: "self", Size: "self._max_value"},
		{Place: Place{trioSync, "acquire_on_behalf_of"}, Kind: report.OnSemaphore, Object: "self", Size: "self._total_tokens"},
		{Place: Place{trioSync, "wait"}, Class: "Event", Kind: report.OnEvent, Object: "self"},
		{Place: Place{"/trio/_timeouts.py", "sleep sleep_until"}, Kind: report.OnSleep, Timeout: "seconds"},
		{Place: Place{"/trio/_core/_io_epoll.py", "_epoll_wait"}, Kind: report.OnSocket, Object: "fd"},
	},
	deadlines: []pathFromClass{{"CancelScope", "_deadline"}},
	loop: &eventLoop{
		library: TrioLoop,
		folder:  "/trio/",
		runs:    []Place{{"/trio/_core/_run.py", "run"}},
		core:    "/trio/_core/",
	},
	folded: &foldedFrames{name: theEventLoop, places: []Place{{"/trio/_core/_run.py", "run unrolled_run"}}},
}
