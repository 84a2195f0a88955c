package known

import "github.com/pystackx/pystackx/report"

var multiprocessing = pythonLibrary{
	waiters: []Waiter{
		{
			Place: Place{"/multiprocessing/pool.py", "wait next"}, Calls: "wait",
			Kind: report.OnResult, Object: "self._pool", FromThreads: true,
		},
		{
			Place: Place{"/multiprocessing/process.py", "join"},
			Kind:  report.OnChild, Object: "self._popen.pid", Timeout: "timeout", FromThreads: true,
		},
	},
	workers: []Worker{{Place: Place{"/multiprocessing/pool.py", "worker"}, Pool: "inqueue"}},
	idle:    []Place{{"/multiprocessing/queues.py", "get"}},
	awaitsWorker: []Place{
		{"/multiprocessing/queues.py", "get join"},
		{"/multiprocessing/connection.py", "recv recv_bytes"},
	},
	runsPool: []Place{{"/multiprocessing/pool.py", "_handle_tasks _handle_results"}},
}
