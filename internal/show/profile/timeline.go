package profile

import (
	"cmp"
	"slices"
	"time"
)

// MaxSpans bounds the timeline, at 20 MB. Past it the oldest are dropped, as what made a user stop recording came last.
const MaxSpans = 1 << 19

// maxSamples is the most in one span.
const maxSamples = 1 << 30

// A span is a time for which a thread was seen with one stack or, if gil is set, holding the GIL.
type span struct {
	thread *Thread
	// These are since the start of the recording. While the span is open, end is the time of its last sample.
	start, end   time.Duration
	samples      int32
	node         int32
	gil, counted bool
}

type timeline struct {
	// spans is a ring, whose oldest is at next once it is full.
	spans []span
	next  int
	// from is the time before which spans may have been dropped.
	from time.Duration
	// A sample at now goes on from one that is no older than since. The last of a run lasts for period.
	now, since, period time.Duration
}

// SetTime says when the next samples are taken. A thread that was last seen before since has a gap.
func (r *Recording) SetTime(now, since, period time.Duration) {
	r.timeline.now = now
	r.timeline.since = since
	r.timeline.period = period
}

// EndThread must be called for each thread, and EndProcess for each process, once it will have no more samples.
func (r *Recording) EndThread(t *Thread) { r.timeline.close(&t.open, t.open.end+r.timeline.period) }

// EndProcess is as for [Recording.EndThread].
func (r *Recording) EndProcess(p *Process) { r.timeline.close(&p.open, p.open.end+r.timeline.period) }

func (l *timeline) add(open *span, next span) {
	switch {
	case open.end < l.since:
		l.close(open, min(open.end+l.period, l.now))
	case open.thread != next.thread || open.node != next.node || open.counted != next.counted || open.samples == maxSamples:
		l.close(open, l.now)
	}
	if open.thread == nil {
		*open = next
		open.start = l.now
	}
	open.end = l.now
	open.samples++
}

func (l *timeline) close(open *span, end time.Duration) {
	if open.thread == nil {
		return
	}
	open.end = end
	if len(l.spans) < MaxSpans {
		l.spans = append(l.spans, *open)
	} else {
		l.from = max(l.from, l.spans[l.next].end)
		l.spans[l.next], l.next = *open, (l.next+1)%MaxSpans
	}
	*open = span{}
}

// A track is the spans of one thread, or of one process's GIL, in order of time.
type track struct {
	process *Process
	// thread is nil for the GIL.
	thread *Thread
	spans  []span
	// samples are those that count.
	samples int
}

// tracks has the busiest first.
func (p *Profile) tracks() (tracks []*track) {
	type owner struct {
		process *Process
		thread  *Thread
	}
	byOwner := map[owner]*track{}
	for _, s := range p.spans {
		key := owner{s.thread.Process, s.thread}
		if s.gil {
			key.thread = nil
		}
		if byOwner[key] == nil {
			byOwner[key] = &track{process: key.process, thread: key.thread}
			tracks = append(tracks, byOwner[key])
		}
		t := byOwner[key]
		t.spans = append(t.spans, s)
		if s.counted {
			t.samples += int(s.samples)
		}
	}
	slices.SortStableFunc(tracks, func(a, b *track) int { return cmp.Compare(b.samples, a.samples) })
	return tracks
}
