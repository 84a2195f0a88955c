package testbed

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience only ends a test that has hung. No test waits for a fixed time.
const patience = 2 * time.Minute

// A Target is a running fixture. It is killed, with all its children, when the test ends.
type Target struct {
	*exec.Cmd
	Input io.WriteCloser

	t      testing.TB
	output *os.File
	lines  *bufio.Reader
	errors string // path
}

// Start runs a command in a process group of its own.
func Start(t testing.TB, command *exec.Cmd) *Target {
	t.Helper()
	target := &Target{Cmd: command, t: t, errors: filepath.Join(t.TempDir(), "stderr")}
	stderr, err := os.Create(target.errors)
	Check(t, err)
	reader, writer, err := os.Pipe()
	Check(t, err)
	target.Input, err = command.StdinPipe()
	Check(t, err)
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.Stdout = writer
	command.Stderr = stderr
	command.SysProcAttr.Setpgid = true
	Check(t, command.Start())
	_ = writer.Close()
	_ = stderr.Close()
	target.output = reader
	target.lines = bufio.NewReader(reader)
	t.Cleanup(func() {
		if command.ProcessState == nil {
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
			_ = command.Wait()
		}
		_ = reader.Close()
	})
	return target
}

// PID returns the id of the command itself.
func (target *Target) PID() int { return target.Process.Pid }

// Errors returns what the target has written to standard error.
func (target *Target) Errors() string {
	text, _ := os.ReadFile(target.errors)
	return string(text)
}

// Expect waits for a line that begins with tag, and decodes the JSON after it into value, unless that is nil.
func (target *Target) Expect(tag string, value any) {
	target.t.Helper()
	Check(target.t, target.output.SetReadDeadline(time.Now().Add(patience)))
	for {
		line, err := target.lines.ReadString('\n')
		if err != nil {
			target.t.Fatalf("%s never printed %s: %v\n%s", target, tag, err, target.Errors())
		}
		if rest, found := strings.CutPrefix(line, tag); found {
			if value != nil {
				Check(target.t, json.Unmarshal([]byte(rest), value))
			}
			return
		}
	}
}

// Await polls until a condition holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(500 * time.Microsecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// ThreadFile returns the contents of a thread's file in /proc, or nothing.
func ThreadFile(tid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/%s", tid, tid, name))
	return string(data)
}

// StatusField returns one value from a thread's status file.
func StatusField(tid int, key string) string {
	_, rest, _ := strings.Cut(ThreadFile(tid, "status"), "\n"+key+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// AwaitSyscall waits until a thread sleeps in one of the given system calls.
func AwaitSyscall(t testing.TB, tid int, numbers ...int) {
	t.Helper()
	Await(t, fmt.Sprintf("thread %d is in system call %v", tid, numbers), func() bool {
		line := ThreadFile(tid, "syscall")
		for _, number := range numbers {
			if strings.HasPrefix(line, fmt.Sprint(number, " ")) {
				return true
			}
		}
		return false
	})
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Run runs a tool to its end and returns what it printed.
func Run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	command := exec.Command(tool, args...)
	if !strings.Contains(tool, "/") {
		leaveOutUnlessBasic(t, tool)
		if _, err := exec.LookPath(tool); err != nil {
			command = exec.Command(Tool(t, tool), args...)
		}
	}
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &stderr)
	}
	return string(output)
}

// Pythons returns the interpreters that this suite tests on.
func Pythons(t testing.TB) []Python {
	t.Helper()
	pythons, err := FindPythons(Quick())
	Check(t, err)
	return pythons
}

// Compile builds a C or C++ file, and returns the result's contents.
func Compile(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	// "go test" reuses a pass unless a file that the test process itself has looked at changes.
	_, err := os.Stat(source)
	Check(t, err)
	output := filepath.Join(t.TempDir(), "compiled")
	Run(t, "cc", append([]string{"-o", output, source}, flags...)...)
	image, err := os.ReadFile(output)
	Check(t, err)
	return image
}
