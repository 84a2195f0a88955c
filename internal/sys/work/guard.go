// Package work runs the parts of a reading: in parallel where that harms nobody, and so that a part's failure costs only
// that part.
//
// It reads the machine's load from /proc, and touches no target. Begin with [Guard] and [InParallel].
package work

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// Guard turns a panic, or a fault in a mapped file, into an error.
func Guard(part func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = errors.New("a file was truncated or became unreadable while in use")
		default:
			err = fmt.Errorf("internal error, which is a bug in pystackx: %v", problem)
		}
	}()
	part()
	return nil
}
