package tests

import (
	"bufio"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestRunChangesNothing(t *testing.T) {
	const script = `cat; echo error >&2; cat <&3; ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; env | sort; exit 42`
	var results [2]result
	for i, prefix := range []string{"", binary + " run --idle-timeout 1h --"} {
		c := exec.Command("sh", "-c", `trap "" HUP; ulimit -Sn 100; exec `+prefix+` sh -c "$0" 3</etc/passwd`, script)
		c.Stdin = strings.NewReader("input\n")
		results[i] = runCommand(t, c)
	}
	if results[0] != results[1] || results[0].status != 42 {
		t.Errorf("alone: %+v\nunder run: %+v", results[0], results[1])
	}
}

func TestCommandThatCannotStart(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `echo 'exit 7' > plain; cp plain script; printf '\0\1' > garbage; echo '#!/absent' > orphan; chmod +x script garbage orphan`)
	for name, status := range map[string]int{"absent": 127, "./absent": 127, "./orphan": 127, "./plain": 126, "plain": 126, "./garbage": 126, "/": 126, "script": 7} {
		c := exec.Command(binary, "run", "--", name)
		c.Dir = dir
		c.Env = []string{"PATH=" + dir}
		if r := runCommand(t, c); r.status != status || (r.stderr == "") != (status == 7) {
			t.Errorf("%s: %+v", name, r)
		}
	}
	pystackx(t, "run").refusal(t, 2, "which command")
	pystackx(t, "run", "--timeout", "soon", "--", "true").refusal(t, 2, "such as 90s")
}

func TestTheCommandOutlivesPystackx(t *testing.T) {
	for name, c := range map[string]*exec.Cmd{"killed": tree("wait"), "daemon": underShell(`exec 3<&0; { "$@" <&3 && echo SURVIVED; } &`, tree("wait"))} {
		target := testbed.Start(t, underShell(`"$@"; echo RETURNED; sleep 1000`, supervised(underShell(`"$@"; echo FINISHED`, c), "--idle-timeout", "1h")))
		var pid int
		if name == "daemon" {
			// READY may come before RETURNED or after it, so only the answer to a later line is waited for.
			target.Expect("RETURNED", nil)
			_, _ = target.Input.Write([]byte("\n"))
			target.Expect("SURVIVED", nil)
			continue
		}
		target.Expect("READY", &pid)
		var tracer int
		_, _ = fmt.Sscan(testbed.StatusField(pid, "TracerPid"), &tracer)
		if tracer == 0 {
			t.Fatal("it is not traced")
		}
		testbed.Check(t, syscall.Kill(tracer, syscall.SIGKILL))
		target.Expect("RETURNED", nil)
		_, _ = target.Input.Write([]byte("\n"))
		target.Expect("FINISHED", nil)
	}
}

func TestLastSignalIsNotLost(t *testing.T) {
	for range 30 {
		var pid int
		printed := runCommand(t, supervised(exec.Command("sh", "-c", `sleep 1000 >&- 2>&- & echo $!; kill $!`))).success(t)
		_, err := fmt.Sscan(printed, &pid)
		testbed.Check(t, err)
		testbed.Await(t, "the daemon has had its SIGTERM", func() bool { return isGone(pid) })
	}
}

func TestSignalArrivesOnce(t *testing.T) {
	for _, toGroup := range []bool{false, true} {
		target := testbed.Start(t, supervised(tree("count_signals", "SIGINT")))
		target.Expect("READY", nil)
		receiver := target.PID()
		if toGroup {
			receiver = -receiver
		}
		testbed.Check(t, syscall.Kill(receiver, syscall.SIGINT))
		target.Expect("GOT", nil)
		// This reaches only pystackx, which relays it after any second SIGINT.
		testbed.Check(t, target.Process.Signal(syscall.SIGHUP))
		var count int
		target.Expect("COUNT", &count)
		if count != 1 {
			t.Errorf("to the group %v: it came %d times", toGroup, count)
		}
		awaitExit(t, target, 0)
	}
}

func TestJobControl(t *testing.T) {
	screen, terminal := openTerminal(t, 200)
	bash := command(testbed.Tool(t, "bash"), "--norc", "--noediting", "-i")
	bash.Stdin = terminal
	bash.Stdout = terminal
	bash.Stderr = terminal
	bash.Env = append(bash.Env, "PS1=ready> ", "HISTFILE=/dev/null", "LC_ALL=C")
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testbed.Check(t, bash.Start())
	_ = terminal.Close()
	t.Cleanup(func() {
		_ = bash.Process.Signal(syscall.SIGHUP)
		_ = bash.Wait()
	})
	watchdog := time.AfterFunc(time.Minute, func() { _ = bash.Process.Kill() })
	defer watchdog.Stop()
	shown := bufio.NewReader(screen)
	converse := func(typed, pattern string) []string {
		t.Helper()
		_, _ = screen.WriteString(typed)
		wanted := regexp.MustCompile(pattern)
		for text := ""; ; {
			c, err := shown.ReadByte()
			text += string(c)
			if err != nil {
				t.Fatalf("after %q, no %s in:\n%s", typed, pattern, text)
			}
			if found := wanted.FindStringSubmatch(text); found != nil {
				return found
			}
		}
	}
	converse("", "ready> ")
	converse(binary+` run -- sh -c 'test -t 0 -a -t 1 && echo is a "terminal"'`+"\n", `is a terminal(?s).*ready> `)
	var pid int
	_, _ = fmt.Sscan(converse(strings.Join(supervised(tree("wait")).Args, " ")+"\n", `READY (\d+)\r`)[1], &pid)
	inRead := func() bool { return strings.HasPrefix(testbed.StatusField(pid, "State"), "S") }
	testbed.AwaitSyscall(t, pid, syscall.SYS_READ)
	converse("\x1c", `the command goes on(?s).*py  wait`)
	converse("\x1a", `Stopped  (?s).*ready> `)
	if inRead() {
		t.Error("Ctrl-Z did not stop the command")
	}
	converse("fg\n", "tree.py wait")
	testbed.Await(t, "it reads again", inRead)
	converse("\x03", `KeyboardInterrupt(?s).*ready> `)
	converse("echo status $?\n", `status 130`)
}
