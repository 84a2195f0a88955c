package known

import "github.com/pystackx/pystackx/report"

var urllib3 = pythonLibrary{
	waiters: []Waiter{{
		Place: Place{"/urllib3/connectionpool.py", "_get_conn"}, Calls: "get",
		Kind: report.OnConnection, Object: "self", Timeout: "timeout", FromThreads: true,
	}},
	leasesByClass: []pathFromClass{{"HTTPResponse", "_pool"}},
	leasesByPlace: []pathFromPlace{{Place{"/urllib3/connectionpool.py", "_make_request"}, "self"}},
}
