package capture

import (
	"errors"
	"slices"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

const (
	// witnesses is how many copies, taken back to back, must agree on a frame. A tight loop of short calls gives the
	// same torn copy three times in a row in one try of 400.
	witnesses = 6
	// glimpseRounds bounds the tries at getting enough copies that are not damaged.
	glimpseRounds = 8
	glimpseBlocks = 4 << 10
)

// A Glimpse is a thread's Python frames, read with no stop and no ptrace call.
type Glimpse struct {
	// Frames is innermost first.
	Frames []cpython.Frame
	// Whole is false if inner frames were dropped, because they changed while they were being read.
	Whole bool
	// Unchanged is set if only the position of the innermost frame may differ from the previous glimpse.
	Unchanged bool
	GIL       cpython.GIL

	taken, codesChecked time.Time
	footprint           footprint
	// blocks is the memory that the frames were found in, sorted.
	blocks []native.Addr
}

// copiedFrames are the frames in one copy of a thread's memory.
type copiedFrames struct {
	frames []cpython.Frame
	// returned is set if inner frames were left over from calls that had ended.
	returned bool
}

// glimpse replaces a thread's last glimpse. It returns false if no frame could be confirmed.
func (c *reader) glimpse(states []cpython.ThreadState, g *Glimpse) bool {
	if c.copies[0] == nil {
		for i := range c.copies {
			c.copies[i] = native.NewSnapshot(c.Space, glimpseBlocks)
		}
	}
	// The first copy shows where the frames are now, so that each further copy takes one system call.
	probe := c.copies[0]
	probe.Refill(g.blocks)
	c.framesIn(probe, states)
	g.GIL = c.gilOf(probe, states)
	g.Unchanged = false
	g.footprint = footprint{}
	g.blocks = probe.Used(g.blocks[:0])
	for range 2 { // the second try is for code objects that have been replaced
		if c.confirm(states, g) {
			return true
		}
	}
	g.Frames = nil
	g.Whole = false
	return false
}

// confirm takes copies, and keeps the frames that all copies agree on. It never waits for the stack to settle, which
// would credit the time of short calls to their slower neighbours.
func (c *reader) confirm(states []cpython.ThreadState, g *Glimpse) bool {
	var versions [][]cpython.Frame
	steady := true
	needed := witnesses
	for round := 0; round < glimpseRounds && len(versions) < needed; round++ {
		for _, copied := range c.copies {
			copied.Refill(g.blocks)
		}
		copiedTogether := g.blocks
		for _, copied := range c.copies {
			seen, sound := c.framesIn(copied, states)
			late := lateBlocks(copied, copiedTogether)
			if len(late) > 0 && len(g.blocks) < glimpseBlocks {
				g.blocks = slices.Concat(g.blocks, late)
				slices.Sort(g.blocks)
				g.blocks = slices.Compact(g.blocks)
				sound = false
			}
			steady = steady && sound && !seen.returned
			if sound {
				versions = append(versions, seen.frames)
			}
		}
		if len(versions) == 0 {
			continue
		}
		// Up to 3.10 the frames lie apart, so that a copy of a changing stack has each frame from another moment.
		framesLieApart := c.anchors.KeepRegisters
		_, whole := agreedFrames(versions)
		if framesLieApart && (!whole || !steady) {
			needed = 3 * witnesses
			steady = false
		}
		before := len(versions)
		versions = withOneRoot(versions)
		steady = steady && len(versions) == before
	}
	if len(versions) < needed {
		c.chains = c.Python.NewReader() // a cached code object may be to blame
		return false
	}
	g.Frames, g.Whole = agreedFrames(versions)
	g.Whole = g.Whole && steady
	return c.checkCodes(g) && (g.Whole || len(g.Frames) > 0)
}

// lateBlocks returns the blocks that a copy lacked, and so read only when they were wanted. Such blocks are of a later
// moment than the rest. If the thread has moved on and been descheduled meanwhile, all the copies have the same wrong
// mixture.
func lateBlocks(copied *native.Snapshot, together []native.Addr) []native.Addr {
	return slices.DeleteFunc(copied.Used(nil), func(block native.Addr) bool {
		_, found := slices.BinarySearch(together, block)
		return found
	})
}

// checkCodes reports whether the cached code objects in a glimpse are still the target's.
func (c *reader) checkCodes(g *Glimpse) bool {
	c.memory.Refill(c.codeBlocks)
	unchanged := c.chains.Unchanged(c.memory, []cpython.Chain{{Frames: g.Frames}})
	c.codeBlocks = c.memory.Used(c.codeBlocks[:0])
	g.codesChecked = time.Now()
	return unchanged
}

func (c *reader) framesIn(copied *native.Snapshot, states []cpython.ThreadState) (seen copiedFrames, sound bool) {
	for _, state := range states {
		c.chains.Share = true
		chain, err := c.chains.Chain(copied, state)
		if err != nil && !errors.Is(err, cpython.ErrStale) {
			return seen, false
		}
		if seen.frames == nil {
			seen.frames = chain.Frames
		} else {
			seen.frames = append(seen.frames, chain.Frames...)
		}
	}
	// A generator that has yielded has no caller, and would pass for the thread's first frame.
	if n := len(seen.frames); n > 1 && c.chains.HasReturned(copied, &seen.frames[n-1]) {
		return seen, false
	}
	for len(seen.frames) > 0 && c.chains.HasReturned(copied, &seen.frames[0]) {
		seen.frames = seen.frames[1:]
		seen.returned = true
	}
	return seen, true
}

// withOneRoot keeps the versions of a stack that have the same outermost frame as the deepest version. A generator that
// yields is cut off from its callers, and gives a version with another root.
func withOneRoot(versions [][]cpython.Frame) [][]cpython.Frame {
	rootOf := func(frames []cpython.Frame) native.Addr {
		if len(frames) == 0 {
			return 0
		}
		return frames[len(frames)-1].Addr
	}
	root := rootOf(slices.MaxFunc(versions, func(a, b []cpython.Frame) int { return len(a) - len(b) }))
	return slices.DeleteFunc(versions, func(frames []cpython.Frame) bool { return rootOf(frames) != root })
}

// agreedFrames returns the outer frames that all the versions of a stack have, and whether no version has more. The
// innermost agreed frame may have moved on within its function, but then none of its callees can be trusted.
func agreedFrames(versions [][]cpython.Frame) (frames []cpython.Frame, whole bool) {
	first := versions[0]
	depth := len(versions[0])
	for _, other := range versions[1:] {
		same := 0
		for same < min(depth, len(other)) {
			a := &first[len(first)-1-same]
			b := &other[len(other)-1-same]
			if a.Addr != b.Addr || a.Code != b.Code {
				break
			}
			same++
			if a.Offset() != b.Offset() {
				break
			}
		}
		depth = same
	}
	return first[len(first)-depth:], !slices.ContainsFunc(versions, func(s []cpython.Frame) bool { return len(s) != depth })
}

func (c *reader) gilOf(mem native.Memory, states []cpython.ThreadState) (gil cpython.GIL) {
	for _, state := range states {
		if !gil.Held {
			gil = c.Python.GIL(mem, state)
		}
	}
	return gil
}
