package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

func newFinding(kind report.FindingKind, members []*node, format string, args ...any) *report.Finding {
	f := &report.Finding{Kind: kind, Summary: fmt.Sprintf(format, args...), TIDs: []int{}, Steps: []report.Step{}}
	listed := map[*node]bool{}
	for _, n := range members {
		switch {
		case listed[n]:
		case n.task != nil:
			f.Tasks = append(f.Tasks, n.task.ID)
		default:
			f.TIDs = append(f.TIDs, n.thread.TID)
		}
		listed[n] = true
		f.PIDs = append(f.PIDs, n.process.PID)
		if n.process.Host != "" {
			f.Hosts = append(f.Hosts, n.process.Host)
		}
	}
	slices.Sort(f.Hosts)
	f.Hosts = slices.Compact(f.Hosts)
	slices.Sort(f.PIDs)
	f.PIDs = slices.Compact(f.PIDs)
	return f
}

func (n *node) noun() string {
	switch {
	case n.task == nil:
		return "thread"
	case n.task.Kind == report.Greenlet:
		return "greenlet"
	}
	return "task"
}

func (n *node) String() string {
	switch {
	case n.task != nil && (n.task.Name == "" || strings.EqualFold(n.task.Name, "greenlet")):
		return n.noun() + " " + n.task.ID.String()
	case n.task != nil:
		return fmt.Sprintf(`%s "%s"`, n.noun(), n.task.Name)
	case n.thread.Name == "":
		return fmt.Sprint("thread ", n.thread.TID)
	}
	return fmt.Sprintf(`thread %d "%s"`, n.thread.TID, n.thread.Name)
}

func (n *node) withProcess() string {
	if n.thread != nil && n.thread.TID == n.process.PID {
		return fmt.Sprint("process ", n.process.PID)
	}
	return fmt.Sprintf("%v of process %d", n, n.process.PID)
}

func (n *node) nameFrom(p *report.Process) string {
	if n.process != p {
		return n.withProcess()
	}
	return n.String()
}

func (n *node) nameOther(other report.Other) string {
	if other.PID == n.process.PID {
		return "its own process"
	}
	return known.ProcessName(other)
}

// count is such as "2 threads and 1 task".
func count(nodes []*node) string {
	var parts []string
	for _, group := range groupBy(nodes, func(n *node) (string, bool) { return n.noun(), true }) {
		parts = append(parts, strings.TrimSuffix(fmt.Sprint(len(group), " ", group[0].noun(), "s"),
			map[bool]string{true: "s"}[len(group) == 1]))
	}
	return strings.Join(parts, " and ")
}

// counted and subjectOf add the form of a verb that fits.
func counted(nodes []*node, singular, plural string) string {
	if len(nodes) == 1 {
		return nodes[0].String() + " " + singular
	}
	return count(nodes) + " " + plural
}

func subjectOf(nodes []*node, singular, plural string) string {
	if len(nodes) == 1 {
		return nodes[0].String() + " " + singular
	}
	return fmt.Sprintf("%v and %d more %s", nodes[0], len(nodes)-1, plural)
}

// function is the innermost of the program's own.
func (n *node) function() string {
	if f := projectLine(n.frames, Rules{}); f != nil {
		return known.LocalName(cmp.Or(f.Qualname, f.Function))
	}
	return "C code"
}

func (n *node) bareStep(summary string) report.Step {
	if n.task != nil {
		return report.Step{PID: n.process.PID, TID: n.task.TID, Task: n.task.ID, Summary: summary}
	}
	return report.Step{PID: n.process.PID, TID: n.thread.TID, Summary: summary}
}

func (n *node) step(summary string) report.Step {
	step := n.bareStep(summary)
	step.PythonFrame = withoutLocals(projectLine(n.frames, Rules{}))
	inner := belowPython(n.frames)
	// The C code of a package that the line has called says no more than the line.
	if caller := len(n.frames) - len(inner) - 1; caller >= 0 && n.frames[caller].Origin == report.FromPackage &&
		n.frames[caller].Site != step.PythonFrame.Site {
		return step
	}
	for _, f := range inner {
		if f.Module != "" && mayBeAtFault(&f) && known.MachineryOf(f.Site) == "" {
			step.Frame = withoutLocals(&f)
		}
	}
	return step
}

func withoutLocals(frame *report.Frame) *report.Frame {
	if frame == nil {
		return nil
	}
	plain := *frame
	plain.Locals = nil
	return &plain
}

// bySpot groups the nodes that are on one line and do the same, the largest group first.
func bySpot(nodes []*node, doing func(*node) string) [][]*node {
	type spot struct {
		file, doing string
		line        int
	}
	groups := groupBy(nodes, func(n *node) (spot, bool) {
		s := spot{doing: doing(n)}
		if n.wait != nil && n.wait.Peer != nil {
			s.doing = n.wait.Peer.Address // their times differ
		}
		if f := projectLine(n.frames, Rules{}); f != nil {
			s.file = path.Base(f.File)
			s.line = f.Line
		}
		return s, true
	})
	slices.SortStableFunc(groups, func(a, b []*node) int { return len(b) - len(a) })
	return groups
}

func waitSteps(waiters []*node) (steps []report.Step) {
	for _, group := range bySpot(waiters, (*node).awaited) {
		steps = append(steps, group[0].step(subjectOf(group, "waits", "wait")+" for "+group[0].awaited()))
	}
	return steps
}

// suspendedHolder shows the generator in which the owner of a lock has it.
func (n *node) suspendedHolder() []report.Step {
	if n.owner == nil {
		return nil
	}
	_, heldIn := n.owner.holds()
	at := slices.IndexFunc(heldIn, func(s report.Suspended) bool { return s.Lock == n.wait.Lock && s.Frame != nil })
	if at < 0 {
		return nil
	}
	step := n.owner.bareStep("it was taken in the generator " + heldIn[at].Frame.Function + ", which is suspended")
	step.PythonFrame = heldIn[at].Frame
	return []report.Step{step}
}

// awaited follows "waits for".
func (n *node) awaited() string {
	w := n.wait
	owner := "itself"
	switch {
	case w.Queued:
		return "a job that is still queued"
	case w.Kind == report.OnSemaphore && len(n.holders) > 0:
		return "a Semaphore, held by " + count(slices.Compact(slices.Clone(n.holders)))
	case w.Kind == report.OnPipe && len(w.Others) > 0:
		return w.Name + ", which " + n.nameOther(w.Others[len(w.Others)-1]) + " has open for writing"
	case w.Kind == report.OnFutex || w.Kind == report.OnCondvar:
		for _, f := range slices.Backward(belowPython(n.frames)) {
			if library := known.ThreadPoolOf(f.Module); library != "" {
				return library + "'s threads"
			}
		}
		return known.Awaited(w)
	case n.owner == nil || w.Kind == report.OnChild:
		return known.Awaited(w)
	case n.owner != n:
		owner = n.owner.nameFrom(n.process)
	}
	if w.Kind == report.OnJoin {
		return owner + " to end (join)"
	}
	if w.Inferred {
		owner += " (inferred)"
	}
	if w.Kind == report.OnOnce || w.Kind == report.OnWorld {
		return known.Awaited(w) + ", by " + owner
	}
	return known.Awaited(w) + ", held by " + owner
}

// activity follows a thread's or a task's name.
func (n *node) activity() string {
	switch w := n.wait; {
	case n.waitsFor(report.OnSleep):
		return "sleeps"
	case known.AwaitsAnswer(w) && n.hasLasted():
		return "waits for " + w.Peer.Address + ", which " + silence(w.Peer, n.still())
	case w != nil:
		return "waits for " + n.awaited()
	case n.task != nil:
		return "is suspended"
	case n.thread.Syscall != "":
		return "waits in " + n.thread.Syscall
	}
	return "is running"
}

func silence(peer *report.Peer, seconds float64) string {
	return map[report.PeerState]string{
		report.Connecting: "has not taken the call for ", report.Unaccepted: "has accepted nothing for ", report.Unanswered: "has sent nothing for ",
	}[peer.State] + known.Duration(seconds)
}

// withDoubt puts "probably" before the first verb, where it will be on the first line.
func withDoubt(summary string) string {
	for _, verb := range []string{" wait for ", " waits for ", " are "} {
		if before, after, found := strings.Cut(summary, verb); found {
			return before + " probably" + verb + after
		}
	}
	return "probably, " + summary
}
