package waits

import (
	"encoding/binary"

	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
)

// A thread that waits for one of musl's condition variables sleeps on a word of a node on its own stack.
// The variable points at both ends of a list of these nodes: two links, a state, and that word.
const (
	muslNodeSize  = 24
	muslNodeState = 16
	muslNodeWord  = 20

	muslNodeWaiting = 0 // a state
	muslNodeLocked  = 2 // a value of the word
)

// isOwnedMuslMutex reports whether a mutex is recursive, checking or robust, and so has its owner's id as its word.
// A plain mutex has a constant there.
func (r *reader) isOwnedMuslMutex(f futex) bool {
	const (
		kindBefore = 4
		kindBits   = 0xf
	)
	return f.value&futexHasWaiters != 0 && r.word(f.addr-kindBefore)&kindBits != 0
}

// muslGILWaiters finds the threads that wait for a GIL although their futex is no part of it.
func muslGILWaiters(mem native.Memory, captured []*capture.Thread) map[*capture.Thread]bool {
	waiters := map[*capture.Thread]bool{}
	queues := map[native.Range]map[native.Addr]bool{}
	for _, c := range captured {
		if !sleepsOnFutex(c) || c.GIL.Lock.Size() == 0 {
			continue
		}
		f, waits := futexOf(c.Syscall)
		if !waits || f.value != muslNodeLocked || !f.isOnStackOf(c) {
			continue
		}
		if queues[c.GIL.Lock] == nil {
			queues[c.GIL.Lock] = muslNodesOf(mem, c.GIL.Lock)
		}
		waiters[c] = queues[c.GIL.Lock][f.addr-muslNodeWord]
	}
	return waiters
}

// muslNodesOf returns the nodes of all the condition variables within a range.
func muslNodesOf(mem native.Memory, within native.Range) map[native.Addr]bool {
	// A waiter for the GIL leaves the list for a moment every few milliseconds.
	const readings = 3
	const (
		maxRange = 4096
		maxNodes = 1 << 16
	)
	nodes := map[native.Addr]bool{}
	variables := make([]byte, min(within.Size(), maxRange))
	for range readings {
		if mem.Read(within.Start, variables) != nil {
			break
		}
		seen := map[native.Addr]bool{0: true}
		for pending := pointersIn(variables); len(pending) > 0 && len(seen) < maxNodes; pending = pending[1:] {
			var node [muslNodeSize]byte
			at := pending[0]
			if seen[at] || mem.Read(at, node[:]) != nil {
				continue
			}
			state := binary.LittleEndian.Uint32(node[muslNodeState:])
			word := binary.LittleEndian.Uint32(node[muslNodeWord:])
			if state == muslNodeWaiting && word == muslNodeLocked {
				seen[at] = true
				nodes[at] = true
				pending = append(pending, pointersIn(node[:muslNodeState])...)
			}
		}
	}
	return nodes
}

func pointersIn(data []byte) (pointers []native.Addr) {
	for ; len(data) >= 8; data = data[8:] {
		pointers = append(pointers, native.Addr(binary.LittleEndian.Uint64(data)))
	}
	return pointers
}
