package live

import "strconv"

// Children returns the ids of a process's children, or none if it cannot be read.
func Children(pid int) []int {
	tasks, err := openDirectory("/proc/" + strconv.Itoa(pid) + "/task")
	if err != nil {
		return nil
	}
	defer tasks.close()
	tids, _ := tasks.numbers()
	var children []int
	for _, tid := range tids {
		list, err := tasks.read(threadFile(tid, "children"), nil)
		if err != nil && tid == pid {
			return childrenByParent(pid) // a kernel without CONFIG_PROC_CHILDREN
		}
		children = append(children, integers(string(list))...)
	}
	return children
}

func childrenByParent(parent int) []int {
	proc, err := openDirectory("/proc")
	if err != nil {
		return nil
	}
	defer proc.close()
	pids, _ := proc.numbers()
	var children []int
	for _, pid := range pids {
		if stat, err := proc.stat(pid); err == nil && stat.parent == parent {
			children = append(children, pid)
		}
	}
	return children
}

// Alive is false for a zombie, unless it is only the main thread that has exited.
func Alive(pid int) bool {
	s, err := readStatus(strconv.Itoa(pid))
	if err != nil {
		return !isGone(err)
	}
	return s.state != 0 && (s.state != 'Z' && s.state != 'X' || s.threads > 1)
}
