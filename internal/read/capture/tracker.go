package capture

import (
	"encoding/hex"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

const (
	// A search for an interpreter that has not appeared is repeated at growing intervals, between these bounds.
	soonestSearch, latestSearch = 2 * time.Millisecond, 2 * time.Second
	// For a stack that stays damaged, the re-reading of mappings takes no more than one part in this many of the time.
	reloadShare = 50
)

// A Tracker follows a process's mappings and interpreter across dlopen, until it exits or calls exec.
// It is not safe for concurrent use.
type Tracker struct {
	*reader
	// Unstoppable is why a thread could not be stopped, or nil.
	Unstoppable error
	// Unsafe is why a thread was not stopped although it could have been, or nil.
	Unsafe error
	// TracksGIL keeps the GIL field of every [Glimpse] up to date.
	TracksGIL bool

	scratch *native.Snapshot
	history history
	queue   sampleQueue
	roles   map[*native.Module]report.Role
	loads   map[*native.Module]Load

	// The kernel gives each program random bytes as it starts, so exec changes the bytes.
	randomAt native.Addr
	random   [16]byte
	// headers tell a library from another that has been loaded in its place.
	headers map[*native.Module]*[1024]byte

	reloaded, searched time.Time
	searchInterval     time.Duration
	// reloadsForGap is set from when a gap asks for the mappings until they have been read. If no module is new,
	// gaps may not ask again before nextGapReload.
	reloadsForGap bool
	nextGapReload time.Time
	// relisting paces the search for thread states that may have appeared.
	relisting work.Pace
}

// A Program is a target that goes on running.
type Program interface {
	native.Target
	RandomBytes() native.Addr
	NeverStop()
}

// Track fails for a process that is between two programs.
func Track(target Program, memo *work.Memo) (*Tracker, error) {
	randomAt := target.RandomBytes()
	var random [16]byte
	info := target.Process()
	between := fmt.Errorf("process %d is starting or ending", info.PID)
	// An exec since the target was opened shows in where its stack is.
	if target.Read(randomAt, random[:]) != nil || randomAt-info.StackStart > 1<<24 {
		return nil, between
	}
	p, err := newProcess(target, Config{Memo: memo})
	if err != nil {
		return nil, between
	}
	// This opens the process's root, through which names are still to be found after its end.
	_, _ = target.OpenDebug("")
	k := p.newTracker()
	k.randomAt = randomAt
	k.random = random
	k.noteModules()
	k.Update()
	return k, nil
}

func (p *Process) newTracker() *Tracker {
	k := &Tracker{
		reader: p.newReader(false), scratch: native.NewSnapshot(p.Space, threadBlocks), searchInterval: soonestSearch,
		headers: map[*native.Module]*[1024]byte{}, roles: map[*native.Module]report.Role{},
		loads: map[*native.Module]Load{}, relisting: work.Pace{Least: soonestSearch, Ratio: 20},
	}
	k.keepCodes = true
	return k
}

// Update is called before each round of samples.
func (k *Tracker) Update() {
	k.searchForPython()
	k.scratch.Reset()
}

// Role is [Process.Role], remembered.
func (k *Tracker) Role(module *native.Module) report.Role {
	role, found := k.roles[module]
	if !found {
		role = k.Process.Role(module)
		// Until the interpreter has been found, its own module has no role.
		if k.Interpreter != nil {
			k.roles[module] = role
		}
	}
	return role
}

// StillRuns is false once the process has exited or called exec.
func (k *Tracker) StillRuns() bool {
	var now [16]byte
	return k.Target.Read(k.randomAt, now[:]) == nil && now == k.random
}

// Refresh reads the mappings and the thread states again.
func (k *Tracker) Refresh() {
	used := processorTime()
	k.refreshes.Store(0)
	k.refresh()
	k.reloaded = time.Now()
	anyNew := k.noteModules()
	if anyNew && k.Python == nil {
		k.searchInterval = soonestSearch
	}
	if k.reloadsForGap && !anyNew {
		k.nextGapReload = k.reloaded.Add(reloadShare * (processorTime() - used))
	}
	k.reloadsForGap = false
}

// processorTime is the time that the calling OS thread has used. A recording keeps to one OS thread.
func processorTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}

// mayRefresh bounds the refreshing that is done on a mere suspicion.
func (k *Tracker) mayRefresh() bool { return time.Since(k.reloaded) > soonestSearch }

func (k *Tracker) noteModules() (anyNew bool) {
	for _, module := range k.Space.Modules() {
		if k.headers[module] == nil {
			k.headers[module] = k.headerOf(module)
			anyNew = true
			k.loads[module] = k.loadOf(module)
		}
	}
	return anyNew
}

// A Load is where a module's code was mapped, and from what.
type Load struct {
	Path string
	// BuildID is in hex.
	BuildID            string
	Start, End, Offset uint64
}

// Load describes a module as it was when first seen, since it may be gone by now.
func (k *Tracker) Load(module *native.Module) Load {
	if load, noted := k.loads[module]; noted {
		return load
	}
	return k.loadOf(module)
}

func (k *Tracker) loadOf(module *native.Module) Load {
	load := Load{Path: module.Path, BuildID: hex.EncodeToString(module.BuildID())}
	code, found := k.Space.MappingFrom(module.Header())
	for found && !code.Exec {
		code, found = k.Space.MappingFrom(code.End)
	}
	load.Start = uint64(code.Start)
	load.End = uint64(code.End)
	load.Offset = code.Offset
	return load
}

func (k *Tracker) headerOf(module *native.Module) *[1024]byte {
	var header [1024]byte
	_ = k.Space.Read(module.Header(), header[:]) // a header that cannot be read is all zero
	return &header
}

// searchForPython is for an interpreter that is still being loaded, or that a program loads later.
func (k *Tracker) searchForPython() {
	if k.Python != nil || k.runsOtherPython || time.Since(k.searched) < k.searchInterval {
		return
	}
	k.Refresh()
	// The results of the last search no longer hold.
	k.Warnings = &work.Warnings{}
	k.anchors = native.Anchors{}
	k.findPython()
	if k.Python != nil {
		k.namesOnce = sync.Once{}
		k.chains = k.Python.NewReader()
	}
	k.searched = time.Now()
	k.searchInterval = min(2*k.searchInterval, latestSearch)
}

// isOutOfDate reports whether a stack may have been unwound with mappings that have changed since.
func (k *Tracker) isOutOfDate(got *Thread) bool {
	var checked []*native.Module
	for i := range got.Stack.Frames {
		frame := &got.Stack.Frames[i]
		if frame.Module == nil {
			mapping, _ := k.Space.MappingFrom(frame.PC)
			if !mapping.Contains(frame.PC) || !mapping.Exec {
				return true
			}
			continue
		}
		if slices.Contains(checked, frame.Module) {
			continue
		}
		checked = append(checked, frame.Module)
		if noted := k.headers[frame.Module]; noted != nil && *k.headerOf(frame.Module) != *noted {
			delete(k.headers, frame.Module)
			return true
		}
	}
	// A return address into a library that has just been loaded looks like damage.
	k.reloadsForGap = got.hasGap() && time.Now().After(k.nextGapReload)
	return k.reloadsForGap
}
