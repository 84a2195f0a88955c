package inspect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var errNoSuchThread = errors.New("no thread")

// choose applies Options.Thread.
func (in *inspection) choose(tids []int) ([]int, error) {
	if in.onlyThreads != nil {
		return slices.DeleteFunc(tids, func(tid int) bool { return !in.onlyThreads[tid] }), nil
	}
	if in.Thread == "" && in.MainThread {
		in.Thread = strconv.Itoa(in.info.PID)
	}
	if in.Thread == "" {
		return tids, nil
	}
	if tid, err := strconv.Atoi(in.Thread); err == nil && slices.Contains(tids, tid) {
		return []int{tid}, nil
	}
	const maxListed = 8
	var chosen []int
	var listed []string
	for _, tid := range tids {
		id := in.target.Identify(tid)
		name := in.nameOf(tid, id, in.python.threads.Load().identByID[id])
		// A program that never imports threading has no names, but users know this one.
		if name == in.Thread || name == "" && tid == in.info.PID && in.Thread == "MainThread" {
			chosen = append(chosen, tid)
		}
		if len(listed) < maxListed {
			listed = append(listed, strings.TrimSuffix(fmt.Sprintf("%d %q", tid, name), ` ""`))
		}
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	if len(tids) > maxListed {
		listed = append(listed, fmt.Sprintf("and %d more", len(tids)-maxListed))
	}
	return nil, fmt.Errorf("process %d has %w %q; it has %s", in.info.PID, errNoSuchThread, in.Thread, strings.Join(listed, ", "))
}
