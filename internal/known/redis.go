package known

import "github.com/pystackx/pystackx/report"

var redis = pythonLibrary{
	waiters: []Waiter{{
		Place: Place{"/redis/connection.py", "get_connection"}, Calls: "get",
		Kind: report.OnConnection, Object: "self", Timeout: "self.timeout", FromThreads: true,
	}},
	leasesByPlace: []pathFromPlace{{Place{"/redis/client.py", "_send_command_parse_response"}, "self.connection_pool"}},
}
