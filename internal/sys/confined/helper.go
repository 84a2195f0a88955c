package confined

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

const (
	// helperName is the whole command line of a helper.
	helperName = "pystackx: file reader"
	// A message must fit a socket's default buffer.
	maxRead, maxMessage = 128 << 10, 132 << 10
)

// A request opens a file in the directory that comes with it, or else reads or closes the file Handle.
type request struct {
	Name string `json:"-"`
	// RawName carries Name, which need not be UTF-8.
	RawName []byte
	Access  Access
	Link    bool

	Handle int
	Offset int64
	Size   int
	Close  bool
}

// A reply is a line of JSON, followed by the data that was read.
type reply struct {
	Errno      unix.Errno
	NotRegular bool
	Handle     int
	Info       Info
}

// mayRunSelf is set by UseHelperProcesses. A library must not run its host program again unasked.
var mayRunSelf atomic.Bool

// UseHelperProcesses lets this program be run again as a helper, and does not return in a helper. It must be the first
// thing that main does. Without this call each helper is a goroutine, whose thread a hung mount can keep for ever.
func UseHelperProcesses() {
	if len(os.Args) != 1 || os.Args[0] != helperName {
		mayRunSelf.Store(true)
		return
	}
	// With setuid or file capabilities, a helper would open files for whoever starts it.
	if gainedRights() {
		os.Exit(1)
	}
	closeInherited()
	go func() {
		serve(0)
		os.Exit(0)
	}()
	// End with the other side, even in the middle of a call.
	for {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLRDHUP}}, -1); ready > 0 {
			os.Exit(0)
		}
	}
}

func gainedRights() bool {
	const secure = 23 // AT_SECURE
	vector, _ := unix.Auxv()
	for _, entry := range vector {
		if entry[0] == secure && entry[1] != 0 {
			return true
		}
	}
	return false
}

// closeInherited lets go of the pipes that somebody may be waiting on.
func closeInherited() {
	for _, fd := range procfs.Self().Descriptors() {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		isInherited := err == nil && flags&unix.FD_CLOEXEC == 0
		if fd > 2 && isInherited {
			_ = unix.Close(fd)
		}
	}
}

func serve(socket int) {
	defer func() { _ = unix.Close(socket) }()
	files := map[int]*File{}
	last := 0
	buffer := make([]byte, maxMessage)
	rights := make([]byte, unix.CmsgSpace(4))
	_ = unix.Send(socket, []byte(helperName), unix.MSG_NOSIGNAL)
	for {
		n, rightsSize, _, _, err := unix.Recvmsg(socket, buffer, rights, unix.MSG_CMSG_CLOEXEC)
		var r request
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || json.Unmarshal(buffer[:n], &r) != nil {
			return
		}
		var answer reply
		var data []byte
		switch file := files[r.Handle]; {
		case r.Close:
			delete(files, r.Handle)
			if file != nil {
				_ = file.Close()
			}
			continue
		case file != nil:
			n, err = file.ReadAt(buffer[:r.Size], r.Offset)
			data = buffer[:n]
		default:
			if file, err = openFor(r, rights[:rightsSize]); err == nil {
				last++
				files[last] = file
				answer.Handle = last
				answer.Info = file.Info
			}
		}
		answer.NotRegular = errors.Is(err, errNotRegular)
		isFailure := err != nil && !answer.NotRegular && !errors.Is(err, io.EOF)
		if isFailure && !errors.As(err, &answer.Errno) {
			answer.Errno = unix.EIO
		}
		header, _ := json.Marshal(answer)
		_ = unix.Send(socket, append(append(header, '\n'), data...), unix.MSG_NOSIGNAL)
	}
}

func openFor(r request, rights []byte) (*File, error) {
	messages, _ := unix.ParseSocketControlMessage(rights)
	if len(messages) != 1 {
		return nil, unix.EBADF
	}
	dirs, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(dirs) != 1 {
		return nil, unix.EBADF
	}
	defer func() { _ = unix.Close(dirs[0]) }()
	if r.Link {
		return OpenLink(dirs[0], string(r.RawName), nil)
	}
	files, errs := Root{FD: dirs[0]}.openAll([]string{string(r.RawName)}, r.Access)
	return files[0], errs[0]
}
