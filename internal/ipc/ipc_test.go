package ipc

import "testing"

const (
	locks = `1: POSIX  ADVISORY  WRITE 700 fe:01:99 0 EOF
1: -> POSIX  ADVISORY  WRITE 815 fe:01:99 0 EOF
2: FLOCK  ADVISORY  WRITE 812 fe:01:5513 0 EOF
2: -> FLOCK  ADVISORY  WRITE 815 fe:01:5513 0 EOF
`
	tcp6 = "0: 00000000000000000000000001000000:1F90 0000000000000000FFFF00000100007F:0050 01 0:0 0:0 0 0 0 77 1\n"
)

func TestTables(t *testing.T) {
	if holder := blockerIn(locks, 815, "5513"); holder != 812 {
		t.Error(holder)
	}
	if name := parseSockets("tcp6", tcp6)["77"]; name != "tcp [::1]:8080 → 127.0.0.1:80" {
		t.Error(name)
	}
	if name := parseSockets("unix", "0: 2 0 10000 0001 01 78 /run/a b\n")["78"]; name != "unix /run/a b" {
		t.Error(name)
	}
}

func FuzzTables(f *testing.F) {
	f.Add(locks)
	f.Add(tcp6)
	f.Fuzz(func(t *testing.T, text string) {
		parseSockets("tcp6", text)
		parseSockets("unix", text)
		if holder := blockerIn(text, 815, ""); holder < 0 {
			t.Error(holder)
		}
	})
}
