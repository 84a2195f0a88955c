package supervise

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A silenceMeter notices writes to standard output and error without standing in
// their way. A pipe between would hide the terminal, and break if we died.
type silenceMeter struct {
	// events is an inotify instance, or -1 if the two cannot be watched, as when they are another user's.
	events int
	// written is then each process's count of all bytes that it has written anywhere.
	written map[int]string
	since   time.Time
}

func newSilenceMeter() *silenceMeter {
	m := &silenceMeter{since: time.Now()}
	m.events, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	watched, refused := 0, false
	for fd := 1; fd <= 2; fd++ {
		// The whole machine writes to /dev/null.
		link := fmt.Sprint("/proc/self/fd/", fd)
		if target, _ := os.Readlink(link); target != os.DevNull {
			_, err := unix.InotifyAddWatch(m.events, link, unix.IN_MODIFY)
			watched, refused = watched+1, refused || err != nil
		}
	}
	if watched == 0 || refused {
		_ = unix.Close(m.events)
		m.events = -1
	}
	return m
}

// duration returns how long there has been no output.
func (m *silenceMeter) duration(processes func() []int) time.Duration {
	if m.events >= 0 && m.sawEvents() || m.events < 0 && m.sawWrites(processes()) {
		m.since = time.Now()
	}
	return time.Since(m.since)
}

func (m *silenceMeter) sawEvents() (saw bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, _ := unix.Read(m.events, buffer)
		if saw = saw || n > 0; n < len(buffer) {
			return saw
		}
	}
}

func (m *silenceMeter) sawWrites(pids []int) (saw bool) {
	written := map[int]string{}
	for _, pid := range pids {
		counters, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
		if _, rest, found := strings.Cut(string(counters), "wchar: "); found && !strings.HasPrefix(rest, "0\n") {
			written[pid], _, _ = strings.Cut(rest, "\n")
			saw = saw || written[pid] != m.written[pid]
		}
	}
	m.written = written
	return saw
}
