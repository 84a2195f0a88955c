package confined

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// refuseOpenat2 puts a seccomp filter on the calling thread, which ends with the test.
func refuseOpenat2(t *testing.T, errno unix.Errno) {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_OPENAT2, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if _, err := unix.Openat2(unix.AT_FDCWD, "/", &unix.OpenHow{}); err != errno { //nolint:errorlint // it is not wrapped
		t.Fatal("the filter is not in force:", err)
	}
}

func TestLinksStayInsideTheRoot(t *testing.T) {
	dir := t.TempDir()
	setUp := exec.Command("sh", "-ec", `printf outside > file; mkdir -p root/a/b; cd root; printf inside > file; printf deeper > a/file
		ln -s /file absolute; ln -s ../../../file a/up; ln -s /a/b folder; ln -s loop loop; ln -s $OLDPWD/file out; mkfifo fifo`)
	setUp.Dir = dir
	if output, err := setUp.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	opened, err := os.Open(dir + "/root")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = opened.Close() }()
	for name, errno := range map[string]unix.Errno{"openat2": 0, "ENOSYS": unix.ENOSYS, "EPERM": unix.EPERM, "helper": 0} {
		t.Run(name, func(t *testing.T) {
			root := Root{FD: int(opened.Fd())}
			if errno != 0 {
				refuseOpenat2(t, errno)
			} else if name == "helper" {
				root.Mounts = NewMounts([]procfs.Mount{{Point: "/", Kind: "nfs", Device: 99}}, -1)
			}
			for name, want := range map[string]string{
				"/file": "inside", "absolute": "inside", "/a/up": "inside", "../file": "inside", "/folder/../file": "deeper",
				"loop": "", "out": "", "fifo": "", "folder": "", "missing": "", "": "",
			} {
				text := make([]byte, 16)
				n := 0
				file, err := root.Open(name, Access{})
				if err == nil {
					n, _ = file.ReadAt(text, 0)
					_ = file.Close()
				}
				if string(text[:n]) != want || (err == nil) != (want != "") {
					t.Errorf("%s has %q, want %q: %v", name, text[:n], want, err)
				}
			}
		})
	}
}

func TestMain(m *testing.M) {
	UseHelperProcesses()
	os.Exit(m.Run())
}

func TestRemoteMounts(t *testing.T) {
	mounts := NewMounts([]procfs.Mount{
		{Point: "/", Kind: "ext4"},
		{Point: "/my home", Kind: "nfs4"},
		{Point: "/image", Kind: "overlay", Layers: []string{"/lower", "/my home/layer"}},
		{Point: "/hidden", Kind: "fuse.sshfs"},
		{Point: "/hidden", Kind: "tmpfs"},
	}, -1)
	for name, want := range map[string]bool{
		"/usr/lib": false, "/my home/a": true, "/my homer": false, "/image/a": true, "/hidden/a": false,
	} {
		if got := mounts.remoteAt(name) != nil; got != want {
			t.Errorf("%s: remote is %v", name, got)
		}
	}
}
