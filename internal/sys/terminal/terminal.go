// Package terminal asks the kernel about terminals. It never asks a terminal itself, which may not answer.
package terminal

import (
	"cmp"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Size returns zeros for a file that is no terminal. A terminal that does not know its width counts as 80 columns wide.
func Size(file *os.File) (columns, rows int) {
	const usualColumns = 80
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return 0, 0
	}
	return cmp.Or(int(size.Col), usualColumns), int(size.Row)
}

// Is reports whether a file is a terminal.
func Is(file *os.File) bool {
	columns, _ := Size(file)
	return columns > 0
}

// InForeground reports whether a signal from the keyboard reaches our whole process group.
func InForeground() bool {
	return slices.ContainsFunc([]int{unix.Stdin, unix.Stdout, unix.Stderr}, func(fd int) bool {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && group == unix.Getpgrp()
	})
}
