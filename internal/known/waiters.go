package known

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// This file says how libraries wait. A path leads from one of a frame's variables to an object, as in "self._pool.*".
// cpython.Objects.Follow has the notation.

// A Place is some functions in the file whose name ends in File.
type Place struct{ File, Functions string }

// Has reports whether a function is one of them. With no Functions, all in the file are.
func (p Place) Has(file, function string) bool {
	if !strings.HasSuffix(file, p.File) {
		return false
	}
	for name := range strings.FieldsSeq(p.Functions) {
		if name == function {
			return true
		}
	}
	return p.Functions == ""
}

func isAt(places []Place, site *report.Site) bool {
	return site.Kind == report.Python && slices.ContainsFunc(places,
		func(p Place) bool { return p.Has(site.File, site.Function) })
}

// A Waiter is a library's function that waits. Of several on one stack, the outermost counts.
type Waiter struct {
	Place
	// Calls, if set, has the functions one of which it must be calling. Class, if set, is that of Object.
	Calls, Class string
	Kind         report.WaitKind
	// Object is the path to what it waits for: a lock, a pool, futures, a process id, or something with a descriptor.
	Object string
	// Any says that one of several futures is enough. The rest are paths: to the owning tasks, the number that can hold
	// it, a time-out that may be None, and when the wait began.
	Any                         bool
	Owner, Size, Timeout, Since string
	// FromThreads is set for a function that a thread waits in. It refines what the system call has shown.
	FromThreads bool
}

var waiters = []Waiter{
	{Place: Place{"/asyncio/locks.py", "acquire"}, Class: "Lock", Kind: report.OnLock, Object: "self"},
	{Place: Place{"/asyncio/locks.py", "acquire"}, Class: "Semaphore", Kind: report.OnSemaphore, Object: "self",
		Size: "self._bound_value"},
	{Place: Place{"/asyncio/locks.py", "wait"}, Class: "Event", Kind: report.OnEvent, Object: "self"},
	{Place: Place{"/asyncio/locks.py", "wait"}, Class: "Condition", Kind: report.OnCondition, Object: "self"},
	{Place: Place{"/asyncio/locks.py", "wait"}, Class: "Barrier", Kind: report.OnBarrier, Object: "self"},
	{Place: Place{"/asyncio/queues.py", "get put join"}, Kind: report.OnQueue, Object: "self"},
	{Place: Place{"/asyncio/tasks.py", "sleep"}, Kind: report.OnSleep, Timeout: "delay"},
	{Place: Place{"/asyncio/streams.py", "_wait_for_data"}, Kind: report.OnSocket, Object: "self._transport"},
	{Place: Place{"/asyncio/streams.py", "drain"}, Kind: report.OnSocket, Object: "self._transport"},
	{Place: Place{"/asyncio/selector_events.py", "sock_recv sock_recv_into sock_sendall sock_connect sock_accept"},
		Kind: report.OnSocket, Object: "sock"},
	{Place: Place{"/asyncio/subprocess.py", "wait"}, Kind: report.OnChild, Object: "self.pid"},

	{Place: Place{"/threading.py", "wait"}, Class: "Condition", Kind: report.OnCondition, Object: "self", FromThreads: true},
	{Place: Place{"/threading.py", "wait"}, Class: "Event", Calls: "wait", Kind: report.OnEvent, Object: "self",
		FromThreads: true},
	{Place: Place{"/threading.py", "_wait _enter"}, Class: "Barrier", Kind: report.OnBarrier, Object: "self",
		FromThreads: true},
	{Place: Place{"/queue.py", "get put join"}, Calls: "wait", Kind: report.OnQueue, Object: "self", FromThreads: true},
	{Place: Place{"/threading.py", "acquire"}, Calls: "wait", Kind: report.OnSemaphore, Object: "self",
		Size: "self._initial_value", FromThreads: true},
	{Place: Place{"/concurrent/futures/_base.py", "result exception"}, Calls: "wait", Kind: report.OnFuture, Object: "self",
		FromThreads: true},
	{Place: Place{"/concurrent/futures/_base.py", "as_completed"}, Calls: "wait", Kind: report.OnFuture,
		Object: "pending.*", Any: true, FromThreads: true},
	{Place: Place{"/concurrent/futures/_base.py", "wait"}, Calls: "wait", Kind: report.OnFuture, Object: "not_done.*",
		FromThreads: true},
	{Place: Place{"/multiprocessing/pool.py", "wait next"}, Calls: "wait", Kind: report.OnResult, Object: "self._pool",
		FromThreads: true},
	{Place: Place{"/multiprocessing/process.py", "join"}, Kind: report.OnChild, Object: "self._popen.pid",
		Timeout: "timeout", FromThreads: true},
	{Place: Place{"/subprocess.py", "_wait"}, Kind: report.OnChild, Object: "self.pid", Timeout: "timeout", FromThreads: true},

	{Place: Place{"/trio/_sync.py", "acquire"}, Class: "_LockImpl", Kind: report.OnLock, Object: "self", Owner: "self._owner"},
	{Place: Place{"/trio/_sync.py", "acquire"}, Class: "Semaphore", Kind: report.OnSemaphore, Object: "self",
		Size: "self._max_value"},
	{Place: Place{"/trio/_sync.py", "acquire_on_behalf_of"}, Kind: report.OnSemaphore, Object: "self",
		Size: "self._total_tokens"},
	{Place: Place{"/trio/_sync.py", "wait"}, Class: "Event", Kind: report.OnEvent, Object: "self"},
	{Place: Place{"/trio/_timeouts.py", "sleep sleep_until"}, Kind: report.OnSleep, Timeout: "seconds"},
	{Place: Place{"/trio/_core/_io_epoll.py", "_epoll_wait"}, Kind: report.OnSocket, Object: "fd"},

	{Place: Place{"/anyio/_backends/_asyncio.py", "receive send"}, Calls: "wait", Kind: report.OnSocket,
		Object: "self._transport"},
	{Place: Place{"/anyio/_backends/_asyncio.py", "acquire_on_behalf_of"}, Calls: "wait", Kind: report.OnSemaphore,
		Object: "self",
		Size:   "self._total_tokens"},
	{Place: Place{"/anyio/_backends/_asyncio.py", "acquire"}, Class: "Lock", Kind: report.OnLock, Object: "self",
		Owner: "self._owner_task"},
	{Place: Place{"/aiohttp/streams.py", "_wait read"}, Kind: report.OnSocket, Object: "self._protocol.transport"},
	{Place: Place{"/psycopg/waiting.py", "wait_async"}, Kind: report.OnSocket, Object: "fileno"},

	{Place: Place{"/gevent/thread.py", "acquire"}, Kind: report.OnLock, Object: "self", Timeout: "timeout"},
	{Place: Place{"/gevent/lock.py", "acquire"}, Class: "RLock", Kind: report.OnRLock, Object: "self", Owner: "self._owner",
		Timeout: "timeout"},
	{Place: Place{"/gevent/hub.py", "sleep"}, Kind: report.OnSleep, Timeout: "seconds"},
	{Place: Place{"/gevent/_socketcommon.py", "recv recv_into send _internal_connect"}, Kind: report.OnSocket,
		Object: "self._sock"},
	{Place: Place{"/gevent/ssl.py", "read send do_handshake"}, Kind: report.OnSocket, Object: "self._sock"},

	{Place: Place{"/sqlalchemy/pool/impl.py", "_do_get"}, Calls: "get", Kind: report.OnConnection, Object: "self",
		Timeout:     "self._timeout",
		FromThreads: true},
	{Place: Place{"/urllib3/connectionpool.py", "_get_conn"}, Calls: "get", Kind: report.OnConnection, Object: "self",
		Timeout:     "timeout",
		FromThreads: true},
	{Place: Place{"/redis/connection.py", "get_connection"}, Calls: "get", Kind: report.OnConnection, Object: "self",
		Timeout:     "self.timeout",
		FromThreads: true},
	{Place: Place{"/grpc/_channel.py", "_blocking"}, Kind: report.OnCall, Object: "state.target", Timeout: "timeout",
		Since: "state.rpc_start_time", FromThreads: true},
}

// WaitersAt returns the rows for a function.
func WaitersAt(file, function string) (rows []*Waiter) {
	for i := range waiters {
		if waiters[i].Has(file, function) {
			rows = append(rows, &waiters[i])
		}
	}
	return rows
}

// LeasePath leads from an object of some class to the pool whose connection it has. It is empty for any other class.
func LeasePath(class string) []string {
	const sqlalchemy = "_dbapi_connection._pool"
	switch class {
	case "Connection":
		return []string{sqlalchemy}
	case "_ConnectionFairy":
		return []string{"_pool"}
	case "Session", "AsyncSession":
		return []string{"_transaction._connections.*.*." + sqlalchemy,
			"sync_session._transaction._connections.*.*." + sqlalchemy}
	case "HTTPResponse":
		return []string{"_pool"}
	}
	return nil
}

var leaseFrames = map[Place]string{
	{"/urllib3/connectionpool.py", "_make_request"}:      "self",
	{"/redis/client.py", "_send_command_parse_response"}: "self.connection_pool",
}

// LeaseIn is LeasePath for a function that runs only with a connection.
func LeaseIn(file, function string) string { return pathAt(leaseFrames, file, function) }

func pathAt(paths map[Place]string, file, function string) string {
	for place, path := range paths {
		if place.Has(file, function) {
			return path
		}
	}
	return ""
}

// DeadlinePath leads from a context manager of some class to the time at which it will cancel its task.
func DeadlinePath(class string) string {
	switch class {
	case "Timeout":
		return "_when|_deadline|seconds"
	case "CancelScope":
		return "_deadline"
	}
	return ""
}

var timeoutFrames = map[Place]string{{"/asyncio/tasks.py", "wait_for _wait"}: "timeout"}

// TimeoutIn leads to the time-out of a function that waits for others.
func TimeoutIn(file, function string) string { return pathAt(timeoutFrames, file, function) }

// A Worker is the function in which a pool's thread takes its jobs.
type Worker struct {
	Place
	// These are paths: to what all the pool's workers share, to the future of this one's job, and to those of the jobs
	// that wait.
	Pool, Running, Queued string
}

var workers = []Worker{
	{Place{"/concurrent/futures/thread.py", "_worker"}, "work_queue", "work_item.future", "work_queue.*.future"},
	{Place{"/anyio/_backends/_asyncio.py", "run"}, "self.workers", "future", ""},
	{Place{"/multiprocessing/pool.py", "worker"}, "inqueue", "", ""},
}

// WorkerAt returns the row for a function, or nil.
func WorkerAt(file, function string) *Worker {
	if at := slices.IndexFunc(workers, func(w Worker) bool { return w.Has(file, function) }); at >= 0 {
		return &workers[at]
	}
	return nil
}
