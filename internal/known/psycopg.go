package known

import "github.com/pystackx/pystackx/report"

var psycopg = pythonLibrary{
	waiters: []Waiter{
		{Place: Place{"/psycopg/waiting.py", "wait_async"}, Kind: report.OnSocket, Object: "fileno"},
	},
}
