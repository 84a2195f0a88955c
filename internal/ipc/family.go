package ipc

import (
	"os"
	"slices"
	"strconv"

	"github.com/pystackx/pystackx/native/live"
)

func numbersIn(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// Threads returns the ids of a process's threads.
func Threads(pid int) []int { return numbersIn("/proc/" + strconv.Itoa(pid) + "/task") }

// Family returns some processes and their descendants, each after its parent, up to a limit.
func Family(roots []int, limit int) (pids []int, complete bool) {
	seen := map[int]bool{}
	pending := slices.Clone(roots)
	for slices.Reverse(pending); len(pending) > 0 && len(pids) < limit; {
		pid := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[pid] || pid == os.Getpid() {
			continue
		}
		seen[pid], pids = true, append(pids, pid)
		children := live.Children(pid)
		slices.Sort(children)
		slices.Reverse(children)
		pending = append(pending, children...)
	}
	return pids, len(pending) == 0
}
