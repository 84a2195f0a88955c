package known

import "github.com/pystackx/pystackx/report"

var sqlalchemy = pythonLibrary{
	waiters: []Waiter{{
		Place: Place{"/sqlalchemy/pool/impl.py", "_do_get"}, Calls: "get",
		Kind: report.OnConnection, Object: "self", Timeout: "self._timeout", FromThreads: true,
	}},
	leasesByClass: []pathFromClass{
		{"_ConnectionFairy", "_pool"},
		{"Connection", "_dbapi_connection._pool"},
		{"Session", "_transaction._connections.*.*._dbapi_connection._pool"},
		{"AsyncSession", "sync_session._transaction._connections.*.*._dbapi_connection._pool"},
	},
}
