package view

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pystackx/pystackx/internal/diagnose/ranks"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// A Summary says in a few lines what the threads of some processes are doing.
type Summary struct {
	Lines []SummaryLine
	// Idle counts the threads that have no line, as they only wait for work.
	Idle int
}

// A SummaryLine is threads that do the same, on one line of the program's own.
type SummaryLine struct {
	Count                  int
	Who, Doing, Age, Where string
	// Callee is the library's function that the line has called.
	Callee string
}

// Summarise has first what findings name, then what runs, and last what only sleeps.
func Summarise(processes []*report.Process, findings []*report.Finding) (s Summary) {
	const first = -1 << 30
	named := map[partyID]int{}
	pidOf := map[*report.Thread]int{}
	for _, f := range slices.Backward(findings) {
		for i, tid := range f.TIDs {
			named[partyID{tid: tid}] = first + min(i, 1)
		}
		for _, task := range f.Tasks {
			named[partyID{task: task}] = first + 1
		}
	}
	processOf := map[*report.Thread]*report.Process{}
	var threads []*report.Thread
	rankOf := map[*report.Thread]int{}
	alike := map[*report.Thread]int{}
	for _, p := range processes {
		for _, t := range p.Threads {
			isMain := t.TID == p.PID && p == processes[0]
			pidOf[t] = p.PID
			if named[partyID{tid: t.TID}] == 0 && !isMain && isIdle(t) {
				s.Idle++
				continue
			}
			processOf[t] = p
			threads = append(threads, t)
			rankOf[t] = cmp.Or(named[partyID{tid: t.TID}], usualRank(t, isMain))
		}
		// A task takes the shape of a thread.
		for _, task := range slices.Concat(p.Tasks, p.TaskSamples) {
			if rank := named[partyID{task: task.ID}]; rank != 0 ||
				len(task.Awaits) == 0 && slices.ContainsFunc(task.Frames, isOwn) {
				t := &report.Thread{Name: cmp.Or(task.Name, task.ID.String()), State: suspended, Wait: task.Wait,
					Frames: task.Frames}
				processOf[t] = p
				threads = append(threads, t)
				pidOf[t] = p.PID
				alike[t] = task.Alike
				rankOf[t] = cmp.Or(rank, usualRank(t, false)+1)
			}
		}
	}
	groups := splitAcross(bySpot(threads), processOf)
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Or(rankOf[a[0]]-rankOf[b[0]], len(b)-len(a)) })
	for _, g := range groups {
		line := SummaryLine{Count: len(g), Who: g.who(), Doing: g.doing(), Age: g.age()}
		for _, t := range g {
			line.Count += alike[t]
		}
		if g[0].State == suspended {
			line.Who = g.whichTasks(line.Count)
		}
		line.Where, line.Callee = whereIs(g[0])
		if len(processes) > 1 {
			line.Who += " (" + g.whose(pidOf, processOf) + ")"
		}
		s.Lines = append(s.Lines, line)
	}
	return s
}

// suspended is the state of a task that has the shape of a thread.
const suspended report.ThreadState = "suspended"

type partyID struct {
	tid  int
	task report.Addr
}

func usualRank(t *report.Thread, isMain bool) int {
	switch {
	case t.State == report.Running || t.GIL == report.Holding:
		return 1
	case isMain:
		return 2
	case t.Wait != nil && t.Wait.Kind == report.OnSleep:
		return 5
	}
	return 3
}

func bySpot(threads []*report.Thread) (groups []Group) {
	type spot struct {
		state    report.ThreadState
		call     string
		where    int
		gil      report.GILState
		progress report.Progress
	}
	index := map[spot]int{}
	places := map[place]int{}
	idOf := map[*report.Site]int{}
	for _, t := range threads {
		key := spot{state: t.State, call: t.Syscall, gil: t.GIL, progress: t.Progress}
		if t.Wait != nil {
			key.call = string(t.Wait.Kind)
		}
		if at := ownFrame(t); at >= 0 {
			site := t.Frames[at].Site
			if idOf[site] == 0 {
				where := Row{Frame: &report.Frame{Site: site}}.place()
				places[where] = cmp.Or(places[where], len(places)+1)
				idOf[site] = places[where]
			}
			key.where = idOf[site]
		}
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], t)
	}
	return groups
}

func isOwn(f report.Frame) bool {
	return f.Kind == report.Python && !known.InLibrary(f.Site) && !known.IsLauncher(f.Site)
}

// isIdle is true of a thread that waits for work. The program's own code counts as that only if it is all that the thread does.
func isIdle(t *report.Thread) bool {
	if t.State == report.Running || t.State == report.Uninterruptible || t.State == report.Stopped || t.GIL != "" ||
		t.Unsure != "" {
		return false
	}
	own := false
	for i := len(t.Frames) - 1; i >= 0 && !own; i-- {
		own = isOwn(t.Frames[i])
		if !own && known.IsIdleSite(t.Frames[i].Site) {
			return true
		}
	}
	w := t.Wait
	switch {
	case known.IsIdleSyscall(t.Syscall), t.Loop != nil && !t.Loop.Busy:
		return true
	case own || w == nil:
		return !own
	case w.Kind == report.OnSocket:
		return !known.AwaitsAnswer(w)
	}
	return !known.IsLock(w) && !slices.Contains([]report.WaitKind{
		report.OnJoin, report.OnConnection, report.OnCall, report.OnFuture, report.OnResult, report.OnWorld, report.OnBarrier, report.OnFile,
	}, w.Kind)
}

// ownFrame returns the index of the innermost frame of the program's own or, failing that, of a package, of Python or of C.
func ownFrame(t *report.Thread) int {
	for _, fits := range []func(*report.Frame) bool{
		func(f *report.Frame) bool { return isOwn(*f) },
		func(f *report.Frame) bool {
			return f.Kind == report.Python && !known.InStandardLibrary(f.Site) && !known.IsLauncher(f.Site)
		},
		func(f *report.Frame) bool { return f.Kind == report.Python },
		func(f *report.Frame) bool { return f.Role != report.System && !f.Unverified },
	} {
		for i := len(t.Frames) - 1; i >= 0; i-- {
			if fits(&t.Frames[i]) {
				return i
			}
		}
	}
	return -1
}

func whereIs(t *report.Thread) (where, callee string) {
	at := ownFrame(t)
	if at < 0 {
		return "", ""
	}
	f := &t.Frames[at]
	where = known.LocalName(ShortName(f))
	if f.File != "" && f.Line > 0 {
		where += "  " + Escape(path.Base(f.File)) + ":" + strconv.Itoa(f.Line)
	}
	for _, inner := range t.Frames[at+1:] {
		special := strings.HasPrefix(inner.Function, "__") && inner.Function != "__init__"
		if !special && (inner.Kind == report.Python ||
			inner.Role == "" && inner.Function != "" && !inner.Unverified && !known.IsGlue(inner.Site)) {
			return where, known.LocalName(ShortName(&inner))
		}
	}
	return where, ""
}

// who is a thread's name, or what the names of several begin with.
func (g Group) who() string {
	const room = 28
	name := g[0].Name
	for _, t := range g {
		for !strings.HasPrefix(t.Name, name) {
			name = name[:len(name)-1]
		}
	}
	switch {
	case len(g) == 1 && name == "":
		return strconv.Itoa(g[0].TID)
	case name == "":
		return "threads"
	case slices.ContainsFunc(g, func(t *report.Thread) bool { return t.Name != name }):
		name = strings.TrimRight(strings.ToValidUTF8(name, ""), "0123456789") + "*"
	}
	return Clip(Escape(name), room)
}

// whose names the processes of a group, by their ranks if they all have one.
func (g Group) whose(pidOf map[*report.Thread]int, processOf map[*report.Thread]*report.Process) string {
	var numbers []int
	for _, t := range g {
		p := processOf[t]
		if p.Name != "" && len(g) == 1 {
			return Clip(Escape(p.Name), 30)
		}
		if p.Rank == nil {
			return Ranges(pidsOf(g, pidOf))
		}
		numbers = append(numbers, *p.Rank)
	}
	return ranks.Name(numbers)
}

func (g Group) whichTasks(count int) string {
	switch isGreenlet := strings.EqualFold(g[0].Name, "greenlet"); {
	case isGreenlet && count == 1:
		return "greenlet"
	case isGreenlet:
		return "greenlets"
	case count == 1:
		return "task " + g.who()
	}
	return "tasks"
}

func (g Group) doing() string {
	t := g[0]
	wait := g.commonWait()
	doing := g.States(nil)
	switch {
	case t.Loop != nil && !t.Loop.Busy && t.State == report.Sleeping:
		doing[0] = "event loop is idle"
	case wait != nil && wait.Peer != nil && (t.State == report.Sleeping || t.State == suspended):
		doing[0] = "waiting for " + Escape(wait.Peer.Address)
	case wait != nil && wait.Kind == report.OnPipe && len(wait.Others) == 1 && len(g) == 1:
		doing[0] = "reading from " + Escape(known.ProcessName(wait.Others[0]))
	}
	doing[0] = strings.TrimSuffix(doing[0], ", with a time-out")
	if t.Progress == report.Blocked {
		doing[0] = "blocked, " + doing[0]
	} else if t.Progress != "" {
		doing[0] = fmt.Sprintf("%s, %.0f%% CPU, %s", Escape(string(t.Progress)), 100*t.CPUShare, doing[0])
	}
	return strings.Join(doing, ", ")
}

// longestWait is in seconds, and 0 if none is known.
func (g Group) longestWait() (longest float64) {
	for _, t := range g {
		switch w := t.Wait; {
		case known.AwaitsAnswer(w):
			longest = max(longest, t.AsleepSeconds, w.Peer.SilentSeconds)
		// These take naps, the last of which says nothing of the wait.
		case w != nil && (w.Kind == report.OnGIL || w.Kind == report.OnWorld || w.Timed && t.AsleepSeconds < known.Long &&
			(w.Kind == report.OnChild || w.Kind == report.OnFileLock)):
		default:
			longest = max(longest, t.AsleepSeconds)
		}
	}
	return longest
}

// age is the longest of the waits, or the processor time of a thread that runs.
func (g Group) age() string {
	longest := g.longestWait()
	switch t := g[0]; {
	case t.State == report.Running && t.CPUSeconds > 0 && len(g) == 1 && t.Progress == "":
		return known.Duration(t.CPUSeconds) + " CPU"
	case longest == 0:
		return ""
	}
	return known.Duration(longest)
}

// Hints count what has no line, each with the flag that would show it.
func Hints(r *report.Report, processes []*report.Process, idle int) (hints []string) {
	tasks := 0
	children := 0
	orMore := ""
	for _, p := range processes {
		children += p.Children
		if p.OtherTasks > 0 {
			tasks += p.OtherTasks + len(p.Tasks)
		} else if p.TasksUnread {
			orMore = "Tasks: --tasks."
		}
	}
	if idle > 0 {
		hints = append(hints, Counted(idle, "thread")+map[bool]string{true: " is idle.", false: " are idle."}[idle == 1])
	}
	if tasks > 0 {
		orMore = Counted(tasks, "task") + ": --tasks."
	}
	hints = append(hints, orMore)
	if children > 0 && !r.Tree && r.Hang == nil && processes[0].Crash == nil {
		hints = append(hints, strings.Replace(Counted(children, "child"), "childs", "children", 1)+": --tree.")
	}
	return slices.DeleteFunc(hints, func(hint string) bool { return hint == "" })
}

// Vitals is such as "(CPython 3.12.1, up 3d2h, 412 MB)".
func Vitals(p *report.Process) string {
	var up, memory, exiting string
	if !p.StartTime.IsZero() && p.Time.After(p.StartTime) {
		up = "up " + known.Duration(p.Time.Sub(p.StartTime).Seconds())
	}
	if megabytes := (p.MemoryBytes + 1<<20 - 1) >> 20; megabytes > 0 {
		memory = Commas(int(megabytes)) + " MB"
	}
	if p.Exiting {
		exiting = "exiting"
	}
	if facts := Join(", ", strings.Trim(Interpreter(p), "()"), up, memory, exiting); facts != "" {
		return "(" + facts + ")"
	}
	return ""
}

// When says where and when a process was read.
func When(p *report.Process) string {
	var host, when string
	if p.Host != "" {
		host = "on " + Escape(p.Host)
	}
	if !p.Time.IsZero() {
		when = p.Time.UTC().Format(time.DateTime) + " UTC"
	}
	return Join(", ", host, when)
}

// MainPlace says where a process's main thread is.
func MainPlace(p *report.Process) string {
	main := ranks.MainThread(p)
	switch {
	case main == nil:
		return "-"
	case main.Unsure != "":
		return "(moving)"
	}
	where, _ := whereIs(main)
	return cmp.Or(strings.Replace(where, "  ", " ", 1), "-")
}
