package live

import "github.com/pystackx/pystackx/internal/procfs"

// Children returns the ids of a process's children, or none if it cannot be read.
//
// Deprecated: It is only for pystackx's own packages.
func Children(pid int) []int { return procfs.Children(pid) }

// Alive is false for a zombie, unless it is only the main thread that has exited.
//
// Deprecated: It is only for pystackx's own packages.
func Alive(pid int) bool { return procfs.Alive(pid) }
