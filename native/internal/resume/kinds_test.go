package resume

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

func TestResumableChannels(t *testing.T) {
	for channel, want := range map[string]bool{
		"__do_sys_pause": true, "__ia32_sys_pause": true, "__arm64_sys_flock": true, "do_sys_poll": true,
		"__x64_sys_epoll_wait": false, "ep_poll": false, "pipe_write": false, "0": false, "": false,
	} {
		if isResumableChannel(channel) != want {
			t.Errorf("%q should give %v", channel, want)
		}
	}
}

func TestCallsThatTheKernelResumesThroughRestartSyscall(t *testing.T) {
	const someTime = 0x1000
	for _, c := range []struct {
		name string
		args [6]uint64
		want bool
	}{
		{"poll", [6]uint64{}, true},
		{"ppoll", [6]uint64{2: someTime}, false},
		{"nanosleep", [6]uint64{someTime}, true},
		{"clock_nanosleep", [6]uint64{2: someTime}, true},
		{"clock_nanosleep", [6]uint64{1: unix.TIMER_ABSTIME, 2: someTime}, false},
		{"futex", [6]uint64{3: someTime}, true},
		{"futex", [6]uint64{}, false},
		{"restart_syscall", [6]uint64{}, false},
	} {
		if got := needsRestartCall(&native.Syscall{Name: c.name, Args: c.args}); got != c.want {
			t.Errorf("%s%v: %v", c.name, c.args, got)
		}
	}
}
