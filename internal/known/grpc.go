package known

import "github.com/pystackx/pystackx/report"

var grpc = pythonLibrary{
	waiters: []Waiter{{
		Place: Place{"/grpc/_channel.py", "_blocking"},
		Kind:  report.OnCall, Object: "state.target", Timeout: "timeout", Since: "state.rpc_start_time", FromThreads: true,
	}},
}
