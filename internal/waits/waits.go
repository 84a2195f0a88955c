// Package waits finds what each thread waits for, and who holds that.
//
// It runs once all threads run again, so that it adds nothing to a stop. An owner may so be of a later moment than
// its waiter, which is why findings are confirmed by a second reading.
package waits

import (
	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// Config says what is known beyond the process's memory.
type Config struct {
	// Descriptors is nil for a core, which has no record of them.
	Descriptors Descriptors
	// AmongOthers says that the report has other processes, which may wait for this one's locks.
	AmongOthers bool
	// SomeThreads says that the user chose threads by name, so that an owner may merely not have been read.
	SomeThreads bool
}

// An interpreter knows Python's locks. It is a [cpython.Runtime], but for tests.
type interpreter interface {
	WaitInLibrary(native.Memory, cpython.Chain) (cpython.Wait, bool)
	WaitOnObject(mem native.Memory, chain cpython.Chain, stack native.Range, lock native.Addr) (cpython.Wait, bool)
	Held(native.Memory, []cpython.Chain) [][]native.Addr
	ParksOnStack() bool
}

type reader struct {
	Config
	process *capture.Process
	python  interpreter // nil if there is none that can be read
	mem     *native.Snapshot
	// captured and threads are the same threads, in the same order.
	captured []*capture.Thread
	threads  []*report.Thread
	// objects is by the address of the lock, which many threads may share.
	objects map[native.Addr]cpython.Wait
	// These are filled when first wanted.
	tidByID    map[int]int
	tidByIdent map[native.Addr]int
}

// Read fills in the Wait and Holds of threads, which are the captured ones as reported. [MarkGIL] must come first.
func Read(p *capture.Process, captured []*capture.Thread, threads []*report.Thread, config Config) {
	w := newReader(p, captured, threads, config)
	if p.Python != nil {
		w.python = p.Python
	}
	w.readAll()
}

func newReader(p *capture.Process, captured []*capture.Thread, threads []*report.Thread, config Config) *reader {
	const blocks = 64
	return &reader{
		Config: config, process: p, mem: native.NewSnapshot(p.Space, blocks),
		captured: captured, threads: threads, objects: map[native.Addr]cpython.Wait{},
	}
}

func (w *reader) readAll() {
	holders := map[native.Range]int{}
	for i, t := range w.threads {
		if t.GIL == report.Holding {
			holders[w.captured[i].GIL.Lock] = t.TID
		}
	}
	for i, t := range w.threads {
		switch c := w.captured[i]; {
		case t.GIL == report.Waiting:
			t.Wait = &report.Wait{Kind: report.OnGIL, OwnerTID: holders[c.GIL.Lock]}
		case c.Syscall != nil:
			t.Wait = w.waitIn(c, t)
		}
	}
	w.readHolds()
}
