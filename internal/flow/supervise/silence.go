package supervise

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// A silenceMeter notices writes to standard output and error without standing in
// their way. A pipe between would hide the terminal, and break if we died.
type silenceMeter struct {
	// events is an inotify instance, or -1 if the two files cannot be watched, as when they are another user's.
	events int
	// written is used without inotify. It counts the bytes that each process has written anywhere.
	written map[int]uint64
	// since is the time of the last output.
	since time.Time
}

func newSilenceMeter() *silenceMeter {
	m := &silenceMeter{since: time.Now()}
	m.events, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	watched := 0
	refused := false
	for fd := 1; fd <= 2; fd++ {
		// The whole machine writes to /dev/null.
		if link := procfs.Self().Descriptor(fd); link.Path() != os.DevNull {
			_, err := unix.InotifyAddWatch(m.events, link.Name, unix.IN_MODIFY)
			watched++
			refused = refused || err != nil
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
	if m.sawOutput(processes) {
		m.since = time.Now()
	}
	return time.Since(m.since)
}

func (m *silenceMeter) sawOutput(processes func() []int) bool {
	if m.events >= 0 {
		return m.sawEvents()
	}
	return m.sawWrites(processes())
}

func (m *silenceMeter) sawEvents() (saw bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, _ := unix.Read(m.events, buffer)
		saw = saw || n > 0
		if n < len(buffer) {
			return saw
		}
	}
}

func (m *silenceMeter) sawWrites(pids []int) (saw bool) {
	written := map[int]uint64{}
	for _, pid := range pids {
		counts, _ := procfs.Process(pid).IO()
		written[pid] = counts.BytesWritten
		if written[pid] != 0 && written[pid] != m.written[pid] {
			saw = true
		}
	}
	m.written = written
	return saw
}
