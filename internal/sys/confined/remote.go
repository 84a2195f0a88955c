package confined

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

const (
	// patience is how long one call to a mount may take.
	patience = time.Second
	// A mount that answers, but slowly, is waited for this long in each period.
	allowance, period = 8 * time.Second, time.Minute
	startPatience     = 5 * time.Second
)

// A noAnswerError is for a file on a mount that has stopped answering.
type noAnswerError struct{ point string }

func (e noAnswerError) Error() string {
	if e.point == "" {
		return "its mount does not answer in time"
	}
	return fmt.Sprintf("the mount at %s does not answer in time", e.point)
}

// Unanswered reports whether err is for a file on a mount that has stopped answering.
func Unanswered(err error) bool { return errors.As(err, new(noAnswerError)) }

// helpers has a *helper for each remote device. It belongs to the whole program, so that
// a hung mount costs one wait, however many files, processes and readings meet it.
var helpers sync.Map

// A helper is a process that makes the calls to one mount. A thread of our own would not do: a thread that waits
// for a FUSE daemon outlasts even SIGKILL, and keeps its process from ending and its pipes from closing.
type helper struct {
	mount Mount
	start sync.Once

	lock   sync.Mutex
	socket int
	buffer []byte
	// overdue is set until the answer to a request that was given up on has come.
	overdue bool
	waited  time.Duration
	since   time.Time
}

func (m *Mount) helper() *helper {
	known, _ := helpers.LoadOrStore(m.device, &helper{mount: *m, socket: -1})
	return known.(*helper)
}

// Hung returns the error for a mount that has left a call unanswered, or else nil.
func (m *Mount) Hung() error {
	h := m.helper()
	h.lock.Lock()
	defer h.lock.Unlock()
	return h.catchUp()
}

func (m *Mount) open(r request, dir int) (*File, error) {
	h := m.helper()
	h.start.Do(h.launch)
	answer, _, err := h.ask(r, dir)
	if err != nil {
		return nil, err
	}
	return &File{Name: r.Name, Info: answer.Info, helper: h, handle: answer.Handle}, nil
}

func (h *helper) launch() {
	h.lock.Lock()
	defer h.lock.Unlock()
	h.buffer = make([]byte, maxMessage)
	// Where no process can be started, a goroutine still keeps the deadline.
	ways := []func(socket int){startProcess, func(socket int) { go serve(socket) }}
	if !mayRunSelf.Load() {
		ways = ways[1:]
	}
	for _, start := range ways {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return
		}
		h.socket = pair[0]
		start(pair[1])
		if greeting, _ := h.receive(startPatience); string(greeting) == helperName {
			return
		}
		_ = unix.Close(h.socket)
		h.socket = -1
	}
}

func startProcess(socket int) {
	started := make(chan struct{})
	// The caller's thread may be a tracer, which waits for all of its own children.
	go func() {
		// The socket stands in for all three standard files. Its own session keeps Ctrl-C from it.
		files := []uintptr{uintptr(socket), uintptr(socket), uintptr(socket)}
		attributes := &syscall.ProcAttr{Dir: "/", Files: files, Sys: &syscall.SysProcAttr{Setsid: true}}
		pid, err := syscall.ForkExec(procfs.Self().Executable().Name, []string{helperName}, attributes)
		_ = unix.Close(socket)
		close(started)
		if err == nil {
			_, _ = unix.Wait4(pid, nil, 0, nil)
		}
	}()
	<-started
}

// receive returns a message that is valid until the next call.
func (h *helper) receive(within time.Duration) ([]byte, error) {
	deadline := time.Now().Add(within)
	for {
		timeout := int(max(time.Until(deadline).Milliseconds(), 0))
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(h.socket), Events: unix.POLLIN}}, timeout)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if ready <= 0 {
			return nil, noAnswerError{h.mount.point}
		}
		n, err := unix.Read(h.socket, h.buffer)
		return h.buffer[:max(n, 0)], err
	}
}

func (h *helper) catchUp() error {
	if h.overdue {
		late, err := h.receive(0)
		if Unanswered(err) {
			return err
		}
		h.overdue = false
		if answer, _, err := decodeReply(late); err == nil && answer.Handle != 0 {
			_ = h.send(request{Handle: answer.Handle, Close: true}, -1)
		}
	}
	if time.Since(h.since) > period {
		h.since = time.Now()
		h.waited = 0
	}
	if h.waited > allowance {
		return noAnswerError{h.mount.point}
	}
	return nil
}

func (h *helper) send(r request, dir int) error {
	r.RawName = []byte(r.Name)
	message, err := json.Marshal(r)
	if err != nil {
		return err
	}
	var rights []byte
	if dir >= 0 {
		rights = unix.UnixRights(dir)
	}
	err = unix.Sendmsg(h.socket, message, rights, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if errors.Is(err, unix.EAGAIN) {
		return noAnswerError{h.mount.point}
	}
	return err
}

// tell sends a request that has no answer.
func (h *helper) tell(r request) {
	h.lock.Lock()
	defer h.lock.Unlock()
	_ = h.send(r, -1)
}

func (h *helper) ask(r request, dir int) (reply, []byte, error) {
	h.lock.Lock()
	defer h.lock.Unlock()
	if err := h.catchUp(); err != nil {
		return reply{}, nil, err
	}
	if err := h.send(r, dir); err != nil {
		return reply{}, nil, err
	}
	asked := time.Now()
	message, err := h.receive(patience)
	h.waited += time.Since(asked)
	h.overdue = Unanswered(err)
	if err != nil {
		return reply{}, nil, err
	}
	return decodeReply(message)
}

func decodeReply(message []byte) (answer reply, data []byte, err error) {
	header, data, _ := bytes.Cut(message, []byte("\n"))
	switch {
	case json.Unmarshal(header, &answer) != nil:
		err = fmt.Errorf("the process that reads its mount has ended: %w", os.ErrClosed)
	case answer.Errno != 0:
		err = answer.Errno
	case answer.NotRegular:
		err = errNotRegular
	}
	return answer, bytes.Clone(data), err
}
