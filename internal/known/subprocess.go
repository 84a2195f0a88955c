package known

import "github.com/pystackx/pystackx/report"

var subprocess = pythonLibrary{
	waiters: []Waiter{
		{Place: Place{"/subprocess.py", "_wait"}, Kind: report.OnChild, Object: "self.pid", Timeout: "timeout", FromThreads: true},
	},
	communicates: []Place{{"/subprocess.py", "communicate"}},
}
