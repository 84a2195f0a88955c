// Package job starts a command as a shell would, and ends the command's whole tree of processes.
//
// It signals only the processes that its caller names, and their descendants. Begin with [Start] and [Tree.End].
package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A shell's statuses for a command that did not start.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

var errNotFound = errors.New("command not found")

// Start finds a command's program, and has execute start that program. A script with no "#!" line is given to sh.
func Start(args []string, execute func(path string, args []string) error) error {
	path := findProgram(args[0])
	if path == "" {
		return fmt.Errorf("%s: %w", args[0], errNotFound)
	}
	err := execute(path, args)
	if errors.Is(err, syscall.ENOEXEC) && isScript(path) {
		err = execute("/bin/sh", slices.Concat([]string{"sh", path}, args[1:]))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}

// StatusOf returns the exit status that a shell would give for an error of [Start].
func StatusOf(err error) int {
	if errors.Is(err, errNotFound) || errors.Is(err, os.ErrNotExist) {
		return statusNotFound
	}
	return statusCannotRun
}

// findProgram prefers a file that can be run. Like a shell it settles for any other file, so that the error names the cause.
func findProgram(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	fallback := ""
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin")) {
		candidate := cmp.Or(dir, ".") + "/" + name
		if _, err := exec.LookPath(candidate); err == nil {
			return candidate
		}
		if stat, err := os.Stat(candidate); err == nil && !stat.IsDir() {
			fallback = cmp.Or(fallback, candidate)
		}
	}
	return fallback
}

// isScript reports whether a file begins with text, and not with binary data.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, 80)
	n, _ := file.Read(head)
	return bytes.IndexByte(head[:n], 0) < 0
}
