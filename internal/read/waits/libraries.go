package waits

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// codeFacts is what [known] says of one function.
type codeFacts struct {
	own            bool
	waiters        []*known.Waiter
	worker         *known.Worker
	lease, timeout string
}

func (w *reader) factsOf(code *cpython.Code) *codeFacts {
	facts := w.codes[code]
	if facts == nil {
		site := &report.Site{Kind: report.Python, File: code.File, Function: code.Name}
		site.Origin = known.OriginOf(code.File, w.process.StandardLibrary())
		// The text of "python -c" passes for a launcher, and can take locks like any other program.
		facts = &codeFacts{own: w.IsOwn(site) || known.IsLauncher(site)}
		if !facts.own {
			facts.waiters = known.WaitersAt(code.File, code.Name)
			facts.worker = known.WorkerAt(code.File, code.Name)
			facts.lease = known.LeaseIn(code.File, code.Name)
			facts.timeout = known.TimeoutIn(code.File, code.Name)
		}
		w.codes[code] = facts
	}
	return facts
}

// at returns the first object at a path from a frame, or 0.
func (w *reader) at(frame *cpython.Frame, path string) native.Addr {
	if path == "" {
		return 0
	}
	return first(w.objects.InFrame(frame, path))
}

func first(objects []native.Addr) native.Addr {
	if len(objects) == 0 {
		return 0
	}
	return objects[0]
}

func (w *reader) number(frame *cpython.Frame, path string) float64 {
	value, _ := w.objects.Number(w.at(frame, path))
	return value
}

// refine looks for a function in which a library is known to wait, among those that the program's own code has called.
// tid is any living thread, through which descriptors are read.
func (w *reader) refine(each *waiter, tid int) {
	const deepest = 12
	var row *known.Waiter
	var frame *cpython.Frame
	for i := 0; w.objects != nil && i < min(len(each.frames), deepest) && !w.factsOf(each.frames[i].Code).own; i++ {
		for _, candidate := range w.factsOf(each.frames[i].Code).waiters {
			if (candidate.FromThreads || each.task != nil) &&
				(candidate.Calls == "" || i > 0 && each.frames[i-1].Code.Name == candidate.Calls) &&
				(candidate.Class == "" || w.objects.Is(w.at(&each.frames[i], candidate.Object), candidate.Class)) {
				row = candidate
				frame = &each.frames[i]
			}
		}
	}
	if row == nil {
		return
	}
	wait := &report.Wait{Kind: row.Kind, Timed: row.Kind == report.OnSleep || w.number(frame, row.Timeout) > 0}
	if each.wait != nil {
		wait.Timed = wait.Timed || each.wait.Timed
		wait.Shared = each.wait.Shared
	}
	if w.describe(each, wait, row, frame, tid) {
		each.wait = wait
	}
}

// describe fills in a wait from its row. It returns false if what is awaited cannot be found.
func (w *reader) describe(each *waiter, wait *report.Wait, row *known.Waiter, frame *cpython.Frame, tid int) bool {
	const largest = 1 << 30
	object := w.at(frame, row.Object)
	wait.OwnerTask = report.Addr(w.at(frame, row.Owner))
	if size := w.number(frame, row.Size); size > 0 && size < largest {
		wait.Size = int(size)
	}
	switch row.Kind {
	case report.OnSleep:
		if seconds := w.number(frame, row.Timeout); seconds > 0 { // which NaN is not
			wait.LeftSeconds = min(seconds, largest)
		}
		return true
	case report.OnLock, report.OnSemaphore, report.OnConnection:
		wait.Address = report.Addr(object)
		wait.Lock = report.LockID{Offset: report.Addr(object)}
	case report.OnFuture:
		each.futures = w.objects.InFrame(frame, row.Object)
		each.anyFuture = row.Any || w.isForFirst(frame)
	case report.OnQueue:
		wait.Address = report.Addr(object)
		wait.Name = frame.Code.Name
	case report.OnSocket:
		file := w.fileWait(tid, w.descriptorOf(object), wait.Timed)
		if file != nil {
			*wait = *file
		}
		return file != nil
	case report.OnChild:
		if id := int(w.number(frame, row.Object)); id > 0 {
			wait.OwnerPID = w.childWait(id).OwnerPID
		}
		return wait.OwnerPID != 0
	case report.OnResult:
		w.describePool(wait, object)
	case report.OnCall:
		wait.Peer = &report.Peer{Address: w.objects.Text(object), State: report.Unanswered}
		wait.Timed = w.number(frame, row.Timeout) > 0 // it takes naps in any case
		if since := w.number(frame, row.Since); since > 0 && w.Descriptors != nil {
			wait.Peer.SilentSeconds = rounded(max(w.Descriptors.Now()-since, 0))
		}
	default:
		wait.Address = report.Addr(object)
	}
	return object != 0
}

// isForFirst is true of a call of wait that may return before all its futures are done.
func (w *reader) isForFirst(frame *cpython.Frame) bool {
	when := w.objects.Text(w.at(frame, "return_when"))
	return when != "" && when != "ALL_COMPLETED"
}

// describePool is for multiprocessing's, of processes or of threads.
func (w *reader) describePool(wait *report.Wait, pool native.Addr) {
	wait.Address = report.Addr(pool)
	if w.objects.Is(pool, "ThreadPool") {
		wait.Needs = [][]report.Party{{{Pool: report.Addr(first(w.objects.Follow(pool, "_inqueue")))}}}
		return
	}
	for _, object := range w.objects.Follow(pool, "_pool.*._popen.pid") {
		if id, _ := w.objects.Number(object); id > 0 && w.Descriptors != nil {
			wait.Others = append(wait.Others, report.Other{PID: w.Descriptors.Child(int(id)), Descendant: true})
		}
	}
}

// descriptorOf takes a number, a socket or a transport. It returns -1 for anything else.
func (w *reader) descriptorOf(object native.Addr) int {
	const mostWrappers, descriptorInStream = 4, 184 // in libuv's uv_stream_t
	for range mostWrappers {
		class := w.objects.Class(object)
		if fd, isNumber := w.objects.Number(object); isNumber {
			return int(fd)
		}
		switch words := w.objects.Words(object); {
		case len(words) == 0:
			return -1
		case w.objects.Is(object, "socket"):
			return int(int32(words[0]))
		case class == "TCPTransport" || class == "UnixTransport" || class == "ReadUnixTransport":
			if handle := w.libuvHandleOf(object); handle != 0 {
				return int(int32(w.word(handle + descriptorInStream)))
			}
		}
		next := w.objects.Follow(object, "_sock_fd|_fileno|_ssl_protocol|_transport")
		if len(next) == 0 { // uvloop's TLS layers
			next = slices.DeleteFunc(w.objects.Follow(object, "@"), func(inner native.Addr) bool {
				class := w.objects.Class(inner)
				return class != "SSLProtocol" && class != "TCPTransport"
			})
		}
		object = first(next)
	}
	return -1
}

// libuvHandleOf finds the structure behind one of uvloop's objects. Its first word points back at that.
func (w *reader) libuvHandleOf(object native.Addr) native.Addr {
	for _, word := range w.objects.Words(object) {
		if back, _ := native.ReadPointer(w.mem, word); back == object {
			return word
		}
	}
	return 0
}
