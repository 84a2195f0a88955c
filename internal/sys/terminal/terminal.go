// Package terminal asks the kernel about the controlling terminal. It never asks the terminal, which may not answer.
package terminal

import (
	"slices"

	"golang.org/x/sys/unix"
)

// InForeground reports whether a signal from the keyboard reaches our whole process group.
func InForeground() bool {
	return slices.ContainsFunc([]int{0, 1, 2}, func(fd int) bool {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && group == unix.Getpgrp()
	})
}
