package known

import "github.com/pystackx/pystackx/report"

var aiohttp = pythonLibrary{
	waiters: []Waiter{
		{Place: Place{"/aiohttp/streams.py", "_wait read"}, Kind: report.OnSocket, Object: "self._protocol.transport"},
	},
}
