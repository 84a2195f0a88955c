package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func hanging(python testbed.Python, args ...string) *exec.Cmd {
	return command(python.Path, append([]string{fixture("hangs.py")}, args...)...)
}

func startHang(t testing.TB, c *exec.Cmd) (target *testbed.Target, ids map[string]int) {
	target = testbed.Start(t, c)
	target.Expect("READY", &ids)
	return target, ids
}

func (r result) document(t testing.TB) *report.Report {
	t.Helper()
	document := &report.Report{}
	testbed.Check(t, json.Unmarshal([]byte(r.success(t)), document))
	return document
}

// awaitAsleep waits until some threads have stopped running, or only nap in futex.
func awaitAsleep(t testing.TB, tids ...int) {
	var previous string
	still := 0
	testbed.Await(t, "the threads are asleep", func() bool {
		now := ""
		for _, tid := range tids {
			call := strings.Fields(testbed.ThreadFile(tid, "syscall") + " gone")
			now += fmt.Sprint(call[0], call[len(call)-min(len(call), 3)])
		}
		still++
		if now != previous || strings.Contains(now, "running") {
			still = 0
		}
		previous = now
		return still > 20
	})
}

// awaitFinding asks until a thread that was still on its way has arrived.
func awaitFinding(t testing.TB, args ...any) (r *report.Report) {
	t.Helper()
	testbed.Await(t, "there is a finding", func() bool {
		r = pystackx(t, append([]any{"--json"}, args...)...).document(t)
		return len(r.Findings) > 0
	})
	return r
}

func gcore(t testing.TB, pid int) string {
	dir := t.TempDir()
	testbed.Run(t, "gdb", "-nx", "-batch", "-readnever", "-iex", "set auto-load off", "-p", fmt.Sprint(pid), "-ex", "gcore "+dir+"/core")
	return dir + "/core"
}

func expectedWaits(python testbed.Python, ids map[string]int, dir string) (everywhere, liveOnly map[string]report.Wait) {
	main := ids["main"]
	everywhere = map[string]report.Wait{
		"sleeper": {Kind: "sleep", Timed: true}, "lock": {Kind: "lock", OwnerTID: ids["sleeper"], Inferred: true}, "unowned": {Kind: "lock"},
		"rlock": {Kind: "rlock", OwnerTID: ids["second-sleeper"]}, "condition": {Kind: "condition"}, "semaphore": {Kind: "semaphore"},
		"event": {Kind: "event"}, "timed-event": {Kind: "event", Timed: true}, "join": {Kind: "join", OwnerTID: ids["sleeper"]},
		"get": {Kind: "queue", Name: "get"}, "put": {Kind: "queue", Name: "put"}, "condvar": {Kind: "condvar"},
		"mutex": {Kind: "mutex", OwnerTID: main}, "timed-mutex": {Kind: "mutex", OwnerTID: main, Timed: true}, "pi-mutex": {Kind: "mutex", OwnerTID: main},
		"reader": {Kind: "rwlock", OwnerTID: main}, "writer": {Kind: "rwlock", OwnerTID: main},
		"robust-mutex": {Kind: "mutex", OwnerTID: main}, "child": {Kind: "child", OwnerPID: ids["child-process"]},
	}
	if python.Version >= 307 {
		everywhere["simple-queue"] = everywhere["get"]
		everywhere["barrier"] = report.Wait{Kind: "barrier"}
		everywhere["future"] = report.Wait{Kind: "future"}
	}
	if python.Version >= 313 {
		everywhere["pymutex"] = report.Wait{Kind: "pymutex"}
	}
	server := fmt.Sprint("127.0.0.1:", ids["port"])
	client := fmt.Sprint("127.0.0.1:", ids["client-port"])
	return everywhere, map[string]report.Wait{
		"joiner": {Kind: "join", OwnerTID: main}, "pipe": {Kind: "pipe", Name: fmt.Sprintf("pipe:[%d]", ids["pipe-inode"])},
		"accept": {Kind: "socket", Name: "tcp " + server}, "recv": {Kind: "socket", Name: "tcp " + client + " → " + server},
		"timed-recv": {Kind: "socket", Name: "tcp " + server + " → " + client, Timed: true},
		"flock":      {Kind: "file-lock", Name: dir + "/locked", OwnerPID: ids["child-process"]},
	}
}

func wrongWaits(t *testing.T, r *report.Report, expected map[string]report.Wait) (wrong []string) {
	for name, want := range expected {
		var got report.Wait
		thread := threadOf(t, r.Processes[0], name)
		if thread.Wait != nil {
			got = *thread.Wait
		}
		got = report.Wait{Kind: got.Kind, Name: got.Name, Timed: got.Timed, OwnerTID: got.OwnerTID, OwnerPID: got.OwnerPID, Inferred: got.Inferred, OwnerGone: got.OwnerGone}
		if !reflect.DeepEqual(got, want) {
			wrong = append(wrong, fmt.Sprintf("%s waits for %+v, want %+v; it is %s in %q, unsure %q, warnings %q: %s\n",
				name, got, want, thread.State, thread.Syscall, thread.Unsure, r.Processes[0].Warnings, describe(thread)))
		}
	}
	if len(r.Findings) > 0 {
		wrong = append(wrong, r.Findings[0].Summary)
	}
	return wrong
}

func TestWaits(t *testing.T) {
	t.Parallel()
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) { checkWaits(t, python, hanging) })
}

// A hangStarter makes the command for a scenario of hangs.py.
type hangStarter func(python testbed.Python, args ...string) *exec.Cmd

func checkWaits(t *testing.T, python testbed.Python, start hangStarter) {
	dir := t.TempDir()
	target, ids := startHang(t, dumpingCore(t, start(python, "every_wait", dir)))
	everywhere, liveOnly := expectedWaits(python, ids, dir)
	awaitAsleep(t, slices.DeleteFunc(threadIDs(target.PID()), func(tid int) bool { return tid == ids["timed-event"] })...)
	// Python 2 wakes to look at the time, so it cannot be relied on to be asleep.
	if python.Version < 300 {
		delete(everywhere, "timed-event")
	}
	// After a stop, a timed wait goes on under another name.
	for _, flag := range []string{"--stop", "--json"} {
		r := pystackx(t, "--json", flag, target.PID()).document(t)
		if wrong := append(wrongWaits(t, r, everywhere), wrongWaits(t, r, liveOnly)...); wrong != nil {
			t.Error(flag, wrong)
		}
		awaitAsleep(t, ids["sleeper"], ids["timed-recv"], ids["timed-mutex"], ids["flock"])
	}
	mustContain(t, pystackx(t, target.PID()).success(t), fmt.Sprintf(`"lock"  waiting for a Lock  held by thread %d \(inferred\)`, ids["sleeper"]))
	awaitAsleep(t, ids["main"], ids["mutex"], ids["pi-mutex"], ids["child"])
	testbed.Check(t, syscall.Tgkill(target.PID(), target.PID(), syscall.SIGQUIT))
	_ = target.Wait()
	_ = syscall.Kill(ids["child-process"], syscall.SIGKILL)
	if wrong := wrongWaits(t, pystackx(t, "--json", coreIn(t, target.Dir)).document(t), everywhere); wrong != nil {
		t.Error("core", wrong)
	}
}

type hangCase struct {
	args    string
	kind    report.FindingKind
	members []string
	// line marks where the first member is.
	line               string
	everywhere, onCore bool
	flags              []any
}

func (c hangCase) check(t *testing.T, r *report.Report, ids map[string]int) *report.Finding {
	t.Helper()
	var want []int
	for _, name := range c.members {
		want = append(want, ids[name])
	}
	if len(r.Findings) != 1 {
		t.Fatalf("%d findings", len(r.Findings))
	}
	f := r.Findings[0]
	if f.Kind != c.kind || c.members != nil && !slices.Equal(slices.Sorted(slices.Values(f.TIDs)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %+v, want a %s of %v", f, c.kind, want)
	}
	if c.line != "" && !slices.ContainsFunc(f.Steps, func(s report.Step) bool {
		return s.PythonFrame != nil && strings.HasSuffix(s.PythonFrame.Source, "# line: "+c.line)
	}) {
		t.Errorf("no step is at the line %s: %+v", c.line, f.Steps)
	}
	return f
}

func hangCases() []hangCase {
	pair := []string{"t0", "t1"}
	withMain := []string{"main", "t0"}
	return []hangCase{
		{args: "ring Lock 2 6", kind: "deadlock", members: pair, line: "transfer", everywhere: true, onCore: true},
		{args: "ring RLock 3", kind: "deadlock", members: []string{"t0", "t1", "t2"}, line: "transfer", everywhere: true, onCore: true},
		{args: "ring Lock 1", kind: "deadlock", members: []string{"t0"}, line: "transfer"},
		{args: "c_mutexes", kind: "deadlock", members: pair, line: "c_mutexes", onCore: true},
		{args: "c_join thread", kind: "deadlock", members: pair, line: "c_join", onCore: true},
		{args: "c_join main", kind: "deadlock", members: withMain, line: "c_join", onCore: true},
		{args: "gil_and_mutex", kind: "deadlock", members: withMain, line: "gil_and_mutex", everywhere: true, onCore: true},
		{args: "import_and_join DIR", kind: "deadlock", members: withMain, line: "import_and_join", everywhere: true, onCore: true},
		{args: "across_processes", kind: "deadlock", members: withMain, line: "across_processes", everywhere: true, flags: []any{"--tree"}},
		{args: "exited_owner RLock", kind: "orphaned-lock", members: []string{"t0"}, everywhere: true, onCore: true},
		{args: "exited_owner mutex", kind: "orphaned-lock", members: []string{"t0"}, onCore: true},
		{args: "forked Lock", kind: "orphaned-lock", members: []string{"t0"}, line: "forked", flags: []any{"--tree"}},
		{args: "forked RLock", kind: "orphaned-lock", members: []string{"t0"}, line: "forked", everywhere: true, flags: []any{"--tree"}},
		{args: "full_pipe wait", kind: "full-pipe", members: []string{"main", "child-process"}, line: "full_pipe", everywhere: true},
		{args: "full_pipe read", kind: "full-pipe", members: []string{"main", "child-process"}, line: "full_pipe"},
		{args: "full_pipe shell", kind: "full-pipe", line: "full_pipe", flags: []any{"--tree"}},
		{args: "full_queue", kind: "full-pipe", line: "full_queue"},
		{args: "convoy", kind: "contention", members: strings.Fields("sleeper t0 t1 t2 t3 t4 t5 t6 t7"), onCore: true},
	}
}

func TestFindings(t *testing.T) {
	t.Parallel()
	for _, c := range hangCases() {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			onEachPython(t, func(p testbed.Python) bool {
				return p == anyPython() || c.everywhere && distinct(p) && (!p.FreeThreaded || c.args != "gil_and_mutex")
			}, func(t *testing.T, python testbed.Python) { c.run(t, python, hanging, gcoreOf) })
		})
	}
}

func gcoreOf(t *testing.T, target *testbed.Target) string { return gcore(t, target.PID()) }

func (c hangCase) run(t *testing.T, python testbed.Python, start hangStarter, core func(*testing.T, *testbed.Target) string) {
	target, ids := startHang(t, start(python, strings.Fields(strings.Replace(c.args, "DIR", t.TempDir(), 1))...))
	args := append(slices.Clone(c.flags), target.PID())
	awaitFinding(t, args...)
	awaitAsleep(t, threadIDs(target.PID())...)
	f := c.check(t, awaitFinding(t, args...), ids)
	if inferred := strings.Contains(c.args, " Lock") || c.args == "convoy" || c.args == "across_processes"; f.Inferred != inferred || !f.Confirmed && c.kind != "contention" {
		t.Errorf("inferred %v, confirmed %v", f.Inferred, f.Confirmed)
	}
	if c.args == "ring Lock 2 6" && f.Queued != 6 {
		t.Errorf("%d are queued", f.Queued)
	}
	if python.Name != anyPython().Name {
		return
	}
	mustContain(t, pystackx(t, args...).success(t), `^(Deadlock|Orphaned lock|Full pipe|Contention): `)
	if !c.onCore {
		return
	}
	t.Run("core", func(t *testing.T) {
		if c.check(t, pystackx(t, "--json", core(t, target)).document(t), ids).Confirmed {
			t.Error("a core cannot confirm")
		}
	})
}

func TestNoFalseAlarms(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"timed_ring", "lent_lock", "full_pipe slow-reader", "idle_pool"} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			onEachPython(t, anyOr("3.8", "3.14"), func(t *testing.T, python testbed.Python) {
				target, ids := startHang(t, hanging(python, strings.Fields(args)...))
				awaitAsleep(t, slices.AppendSeq(threadIDs(target.PID()), maps.Values(ids))...)
				r := pystackx(t, "--json", "--tree", target.PID()).document(t)
				if len(r.Findings) > 0 || r.Findings == nil {
					t.Errorf("%+v", r.Findings)
				}
				if args == "lent_lock" && threadOf(t, r.Processes[0], "t1").Wait.OwnerTID != 0 {
					t.Error("a thread in Condition.wait is taken to hold its lock")
				}
			})
		})
	}
}

// The GIL may be taken from a lock's holder for long enough to be true contention, but never for more.
func TestStressContendedLocks(t *testing.T) {
	onEachPython(t, stressed, func(t *testing.T, python testbed.Python) {
		target, _ := startHang(t, hanging(python, "contended"))
		queues := 0
		for range rounds(25, 1000) {
			for _, f := range pystackx(t, "--json", target.PID()).document(t).Findings {
				queues++
				if f.Kind != report.Contention {
					t.Fatalf("%+v", f)
				}
			}
		}
		t.Log(queues, "reports of contention")
	})
}

func TestRunExplainsItsTimeout(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	target, ids := startHang(t, supervised(hanging(anyPython(), "ring", "Lock"), "--out", out, "--locals"))
	awaitFinding(t, ids["main"])
	testbed.Check(t, target.Process.Signal(syscall.SIGTERM))
	_ = target.Wait()
	c := hangCase{kind: "deadlock", members: []string{"t0", "t1"}, line: "transfer"}
	if !c.check(t, savedReports(t, out)[0], ids).Confirmed {
		t.Error("not confirmed")
	}
	mustContain(t, target.Errors(), `(?s)Hang: .*Deadlock: 2 threads.*Process .*arg source = `)
	for _, name := range []string{"report.md", "report.html", "junit.xml"} {
		mustContain(t, readFile(t, out+"/"+name), "2 threads probably wait for each other")
	}
}

func TestDeadlockInAnotherPIDNamespace(t *testing.T) {
	t.Parallel()
	needRoot(t)
	inner := hanging(anyPython(), "c_mutexes")
	c := command("unshare", append([]string{"--pid", "--fork", "--kill-child"}, inner.Args...)...)
	target, _ := startHang(t, c)
	r := awaitFinding(t, "--tree", target.PID())
	ids := map[string]int{"t0": threadOf(t, r.Processes[1], "t0").TID, "t1": threadOf(t, r.Processes[1], "t1").TID}
	hangCase{kind: "deadlock", members: []string{"t0", "t1"}}.check(t, r, ids)
	if wait := r.Processes[0].Threads[0].Wait; wait == nil || wait.OwnerPID != r.Processes[1].PID {
		t.Errorf("unshare waits for %+v", wait)
	}
}
