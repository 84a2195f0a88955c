package known

import "github.com/pystackx/pystackx/report"

const threadingFile = "/threading.py"

// Python 2's classes have names that begin with an underscore.
var threading = pythonLibrary{
	waiters: []Waiter{
		{Place: Place{threadingFile, "wait"}, Class: "Condition", Kind: report.OnCondition, Object: "self", FromThreads: true, Parks: true},
		{Place: Place{threadingFile, "wait"}, Class: "_Condition", Kind: report.OnCondition, Object: "self", FromThreads: true},
		{Place: Place{threadingFile, "wait_for"}, Calls: "wait", Kind: report.OnCondition, Object: "self", FromThreads: true},
		{Place: Place{threadingFile, "wait"}, Class: "Event", Calls: "wait", Kind: report.OnEvent, Object: "self", FromThreads: true},
		{Place: Place{threadingFile, "wait"}, Class: "_Event", Calls: "wait", Kind: report.OnEvent, Object: "self", FromThreads: true},
		{Place: Place{threadingFile, "_wait _enter"}, Class: "Barrier", Kind: report.OnBarrier, Object: "self", FromThreads: true},
		{
			Place: Place{threadingFile, "acquire"}, Calls: "wait",
			Kind: report.OnSemaphore, Object: "self", Size: "self._initial_value", FromThreads: true,
		},
	},
	joinsAtExit: []Place{{threadingFile, "_shutdown"}},
	folded: &foldedFrames{
		name:   "threading",
		places: []Place{{threadingFile, "_bootstrap _bootstrap_inner run __bootstrap __bootstrap_inner"}},
	},
}
