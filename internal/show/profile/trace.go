package profile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"
)

// gilTrack is added to a process's id, for a track that no thread can have: the kernel's ids end at 1<<22.
const gilTrack = 1 << 23

// An event is one of Chrome's Trace Event format. Its times are in microseconds.
type event struct {
	Name     string `json:"name"`
	Category string `json:"cat"`
	Phase    string `json:"ph"`
	PID      int    `json:"pid"`
	TID      int    `json:"tid"`
	Time     int64  `json:"ts"`
	Duration *int64 `json:"dur,omitempty"`
	ID       string `json:"id,omitempty"`
	Args     object `json:"args,omitempty"`
}

type traceWriter struct {
	*Profile
	events *list
	// ids numbers the nodes from 1, with no gaps, as the Firefox Profiler needs.
	ids map[int32]int
}

// writeTrace writes the timeline, with a slice for each call.
func writeTrace(p *Profile, w io.Writer) error {
	out := &list{Writer: bufio.NewWriter(w)}
	t := traceWriter{Profile: p, events: out, ids: map[int32]int{}}
	end := "]"
	if p.style.PySpy {
		fmt.Fprint(out.Writer, "[")
	} else {
		about := object{"command": p.Title, "summary": p.Summary, "start": p.Start.UTC().Format(time.RFC3339Nano)}
		t.events = out.open(object{"displayTimeUnit": "ms", "otherData": about}, "traceEvents")
		end = "]}"
	}
	named := map[*Process]bool{}
	for _, each := range p.tracks() {
		each.spans = slices.DeleteFunc(each.spans, func(s span) bool { return s.end <= p.TimelineFrom || p.style.PySpy && !s.counted })
		if !named[each.process] && !p.style.PySpy {
			named[each.process] = true
			t.metadata(each.process.PID, each.process.PID, "process_name", each.process.shortCommand())
		}
		switch {
		case len(each.spans) == 0:
		case each.thread == nil:
			t.gil(each)
		case p.style.PySpy:
			t.calls(each)
		default:
			t.metadata(each.process.PID, each.thread.TID, "thread_name", cmp.Or(each.thread.Name, "thread"))
			t.calls(each)
			t.samples(each)
		}
	}
	fmt.Fprintln(out.Writer, end)
	return out.Flush()
}

func (t *traceWriter) metadata(pid, tid int, kind, name string) {
	t.events.add(event{Name: kind, Category: "__metadata", Phase: "M", PID: pid, TID: tid, Args: object{"name": name}})
}

// clip is for a span that began before the part of the timeline that is whole.
func (t *traceWriter) clip(at time.Duration) int64 { return max(at, t.TimelineFrom).Microseconds() }

func (t *traceWriter) gil(each *track) {
	pid := each.process.PID
	t.metadata(pid, pid+gilTrack, "thread_name", "GIL")
	for _, s := range each.spans {
		t.events.add(event{
			Name: s.thread.label(), Category: "gil", Phase: "X", PID: pid, TID: pid + gilTrack,
			Time: t.clip(s.start), Duration: new(t.clip(s.end) - t.clip(s.start)),
		})
	}
}

// calls takes a function that is at the same depth in two samples in a row, under the same callers, for one call.
func (t *traceWriter) calls(each *track) {
	var open, stack []int32
	mark := func(phase string, index int32, at time.Duration) {
		f := t.frames[index]
		e := event{Name: f.exported().ShortName(), Category: f.kind, Phase: phase, PID: each.process.PID, TID: each.thread.TID, Time: t.clip(at)}
		if t.style.PySpy {
			e.Name = f.name
			e.Category = "py-spy"
		}
		if phase == "B" || t.style.PySpy {
			e.Args = object{"filename": cmp.Or(f.file, f.module), "line": f.line}
		}
		t.events.add(e)
	}
	closeTo := func(depth int, at time.Duration) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			mark("E", open[len(open)-1], at)
		}
	}
	var end time.Duration
	for _, s := range each.spans {
		stack = t.tree.path(s.node, stack)
		same := 0
		for s.start == end && same < min(len(open), len(stack)) && t.frames[open[same]].function == t.frames[stack[same]].function {
			same++
		}
		closeTo(same, end)
		for _, index := range stack[same:] {
			mark("B", index, s.start)
		}
		open = append(open, stack[same:]...)
		end = s.end
	}
	closeTo(0, end)
}

// samples repeats those that count as V8 would give them, from which the Firefox Profiler makes its graphs and call tree.
func (t *traceWriter) samples(each *track) {
	const chunkSize = 4096
	e := event{Name: "Profile", Category: "disabled-by-default-v8.cpu_profiler", Phase: "P", PID: each.process.PID, TID: each.thread.TID}
	e.ID = fmt.Sprintf("%#x", each.thread.TID)
	e.Time = t.clip(each.spans[0].start)
	e.Args = object{"data": object{"startTime": e.Time}}
	t.events.add(e)
	e.Name = "ProfileChunk"
	nodes := []object{}
	listed := map[int32]bool{}
	last := e.Time
	var ids []int
	var deltas []int64
	flush := func() {
		if len(ids) > 0 {
			e.Args = object{"data": object{"cpuProfile": object{"nodes": nodes, "samples": ids}, "timeDeltas": deltas}}
			t.events.add(e)
			nodes = nodes[:0]
			ids = ids[:0]
			deltas = deltas[:0]
		}
	}
	for _, s := range each.spans {
		for i := int64(0); s.counted && i < int64(s.samples); i++ {
			at := s.start + (s.end-s.start)/time.Duration(s.samples)*time.Duration(i)
			if at < t.TimelineFrom {
				continue
			}
			nodes = t.listNodes(nodes, listed, s.node)
			ids = append(ids, t.ids[s.node])
			deltas = append(deltas, t.clip(at)-last)
			last = t.clip(at)
			if len(ids) == chunkSize {
				flush()
			}
		}
	}
	flush()
}

// listNodes appends those on the way to a node that a thread has not yet listed, callers first.
func (t *traceWriter) listNodes(nodes []object, listed map[int32]bool, leaf int32) []object {
	var missing []int32
	for at := leaf; !listed[at]; at = t.tree.nodes[at].parent {
		listed[at] = true
		missing = append(missing, at)
	}
	for _, at := range slices.Backward(missing) {
		t.ids[at] = cmp.Or(t.ids[at], len(t.ids)+1)
		callFrame := object{"functionName": "(root)", "scriptId": 0}
		described := object{"id": t.ids[at], "callFrame": callFrame}
		if n := t.tree.nodes[at]; at != 0 {
			f := t.frames[n.value]
			described["parent"] = t.ids[n.parent]
			callFrame["functionName"] = f.name
			if f.kind == pythonKind { // with a line, each would be a function of its own
				callFrame["url"] = f.file
			}
		}
		nodes = append(nodes, described)
	}
	return nodes
}
