package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pystackx/pystackx/native/tree"
)

// A shell's statuses for a command that did not start.
const statusCannotRun, statusNotFound = 126, 127

func (s *supervisor) launch(args []string) (status int, err error) {
	var watched []syscall.Signal
	if !s.NoTrace {
		watched = append(faultSignals(), syscall.SIGINT, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGQUIT)
	}
	path := findProgram(args[0])
	if path == "" {
		return statusNotFound, fmt.Errorf("%s: command not found", args[0])
	}
	if s.tree, err = tree.Start(path, args, mayMatter, watched...); errors.Is(err, syscall.ENOEXEC) && isScript(path) {
		s.tree, err = tree.Start("/bin/sh", append([]string{"sh", path}, args[1:]...), mayMatter, watched...)
	}
	switch {
	case errors.Is(err, os.ErrNotExist):
		return statusNotFound, fmt.Errorf("%s: %w", args[0], err)
	case err != nil:
		return statusCannotRun, fmt.Errorf("%s: %w", args[0], err)
	case s.tree.Refusal != nil:
		s.Note(fmt.Sprintf("ptrace is refused (%v), so crashes will have no stacks; time-outs still dump what they can",
			s.tree.Refusal))
	case s.NoTrace:
		s.Note("not tracing (--no-trace), so crashes will have no stacks; time-outs still dump what they can")
	}
	return 0, nil
}

// findProgram prefers a file that can be run, but like a shell settles for one that cannot.
func findProgram(name string) (found string) {
	if strings.Contains(name, "/") {
		return name
	}
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin")) {
		candidate := cmp.Or(dir, ".") + "/" + name
		if _, err := exec.LookPath(candidate); err == nil {
			return candidate
		}
		if stat, err := os.Stat(candidate); err == nil && !stat.IsDir() {
			found = cmp.Or(found, candidate)
		}
	}
	return found
}

// isScript is for a file with no "#!" line, which a shell runs itself unless it is binary.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, 80)
	n, _ := file.Read(head)
	return !strings.Contains(string(head[:n]), "\x00")
}
