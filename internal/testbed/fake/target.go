// Package fake has a scripted [native.Target] and a builder of stacks, for tests that need no process. It runs
// only the assembler. Begin reading at [Target], and then [Stack].
package fake

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/pystackx/pystackx/native"
)

// An Observation is what one call of Observe finds.
type Observation struct {
	Thread native.Thread
	// Err is returned after the thread has been read if it is [native.ErrMoved], and otherwise at once.
	Err error
	// Before, if set, runs first. It may change the target's memory.
	Before func()
}

// A Target is a process that exists only in a test. The zero value has no memory and no threads.
type Target struct {
	Info native.Process
	TIDs []int
	// Script is played in order, and its last observation is repeated.
	Script []Observation
	// Efforts records each call of Observe.
	Efforts []native.Effort
	// Random is where the kernel's random bytes are, which exec would change.
	Random native.Addr
	// HandsOff is set once the target has been told never to stop a thread.
	HandsOff bool
	// OnRead, if set, is called for each read of memory.
	OnRead func(native.Addr)

	mu      sync.Mutex
	regions []region
}

type region struct {
	native.Mapping
	data []byte
}

var _ native.Target = (*Target)(nil)

// Map adds memory at the mapping's start. The target keeps data itself, not a copy.
func (t *Target) Map(mapping native.Mapping, data []byte) {
	mapping.End = mapping.Start.Add(len(data))
	t.regions = append(t.regions, region{mapping, data})
	slices.SortFunc(t.regions, func(a, b region) int { return int(a.Start) - int(b.Start) })
}

// MapData adds writable memory that is filled with zeros.
func (t *Target) MapData(start native.Addr, size int) {
	t.Map(native.Mapping{Range: native.Range{Start: start}, Write: true}, make([]byte, size))
}

// Put stores values of fixed size, or strings, one after another. It panics outside mapped memory.
func (t *Target) Put(addr native.Addr, values ...any) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			value = []byte(text + "\x00")
		}
		raw, err := binary.Append(nil, binary.LittleEndian, value)
		if err != nil || copy(t.from(addr), raw) < len(raw) {
			panic("fake: cannot store at " + addr.String())
		}
		addr = addr.Add(len(raw))
	}
}

func (t *Target) from(addr native.Addr) []byte {
	for _, r := range t.regions {
		if r.Contains(addr) {
			return r.data[addr-r.Start:]
		}
	}
	return nil
}

func (t *Target) Read(addr native.Addr, into []byte) error {
	if t.OnRead != nil {
		t.OnRead(addr)
	}
	if copy(into, t.from(addr)) < len(into) {
		return errors.New("unmapped")
	}
	return nil
}

func (t *Target) Mappings() (mappings []native.Mapping, _ error) {
	for _, r := range t.regions {
		mappings = append(mappings, r.Mapping)
	}
	return mappings, nil
}

func (t *Target) Observe(tid int, effort native.Effort, read func(native.Thread)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.Script[min(len(t.Efforts), len(t.Script)-1)]
	t.Efforts = append(t.Efforts, effort)
	if found.Before != nil {
		found.Before()
	}
	if found.Err == nil || errors.Is(found.Err, native.ErrMoved) {
		found.Thread.TID = tid
		read(found.Thread)
	}
	return found.Err
}

func (t *Target) Process() native.Process                   { return t.Info }
func (t *Target) Threads() ([]int, error)                   { return t.TIDs, nil }
func (t *Target) RandomBytes() native.Addr                  { return t.Random }
func (t *Target) NeverStop()                                { t.HandsOff = true }
func (*Target) Identify(tid int) int                        { return tid }
func (*Target) ThreadName(int) string                       { return "" }
func (*Target) OpenMapped(native.Mapping) (*os.File, error) { return nil, os.ErrNotExist }
func (*Target) OpenDebug(string) (*os.File, error)          { return nil, os.ErrNotExist }
func (*Target) OpenSources(paths []string) []*os.File       { return make([]*os.File, len(paths)) }
