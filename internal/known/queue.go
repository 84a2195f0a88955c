package known

import "github.com/pystackx/pystackx/report"

var queue = pythonLibrary{
	waiters: []Waiter{
		{Place: Place{"/queue.py", "get put join"}, Calls: "wait", Kind: report.OnQueue, Object: "self", FromThreads: true},
		// Python 2
		{Place: Place{"/Queue.py", "get put join"}, Calls: "wait", Kind: report.OnQueue, Object: "self", FromThreads: true},
	},
}
