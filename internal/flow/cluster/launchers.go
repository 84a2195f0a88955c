package cluster

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// NodeCommand is what each machine runs. With no program given, the machine looks for pystackx in the folder that
// pystackx has here, and then in the usual folders. No word needs quoting, so a remote shell does not change the command.
func NodeCommand(program string, request Request) ([]string, error) {
	tail := []string{"node", request.Word()}
	if program != "" {
		if !isPlain(program) {
			return nil, fmt.Errorf("a remote shell would change the path %q; link to it from a plainer one", program)
		}
		return append([]string{program}, tail...), nil
	}
	own, err := os.Executable()
	if err != nil || !isPlain(own) {
		return append([]string{"pystackx"}, tail...), nil
	}
	return append([]string{"env", "PATH=" + filepath.Dir(own) + ":/usr/local/bin:/usr/bin:/bin", filepath.Base(own)}, tail...), nil
}

// isPlain reports whether a shell would leave a word as it is.
func isPlain(word string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+"
	return !strings.ContainsFunc(word, func(r rune) bool { return r < 0x80 && !strings.ContainsRune(plain, r) })
}

// Through runs a node's command by any launcher. It knows the nodes if the launcher lists them as clush, pdsh or mpiexec does.
func Through(launcher, node []string) Launch {
	launch := Launch{Command: slices.Concat(launcher, node)}
	if slices.Contains(launcher, "-x") { // some of the listed nodes are excluded
		return launch
	}
	options := hostOptionsOf(filepath.Base(launcher[0]))
	for i := 1; i+1 < len(launcher); i++ {
		if slices.Contains(options, launcher[i]) {
			launch.Nodes = append(launch.Nodes, expandHosts(launcher[i+1])...)
		}
	}
	return launch
}

// hostOptionsOf returns the options with which a launcher is given a list of hosts.
func hostOptionsOf(launcher string) []string {
	switch launcher {
	case "clush", "pdsh":
		return []string{"-w"}
	case "srun":
		return []string{"-w", "--nodelist"}
	case "mpiexec", "mpirun":
		return []string{"-hosts", "--host", "-H"}
	}
	return nil
}

// Slurm runs one step beside a job, on each of its nodes.
func Slurm(ctx context.Context, jobID string, node []string) (Launch, error) {
	out, err := exec.CommandContext(ctx, "squeue", "--noheader", "--jobs="+jobID, "--format=%A %T %N").CombinedOutput()
	fields := strings.Fields(string(out))
	switch {
	case err != nil:
		return Launch{}, fmt.Errorf("cannot ask Slurm about job %s: %s", jobID, strings.TrimSpace(string(out)+" ("+err.Error()+")"))
	case len(fields) < 3 || fields[1] != "RUNNING":
		return Launch{}, fmt.Errorf("job %s is not running", jobID)
	case len(fields) > 3:
		return Launch{}, fmt.Errorf("job %s is several; name one of them, such as %s", jobID, fields[0])
	}
	nodes := expandHosts(fields[2])
	count := strconv.Itoa(len(nodes))
	step := []string{
		"srun", "--jobid=" + fields[0], "--overlap", "--job-name=pystackx", "--nodes=" + count, "--ntasks=" + count,
		"--ntasks-per-node=1", "--cpus-per-task=1", "--mpi=none", "--input=none", "--kill-on-bad-exit=0", "--no-kill",
	}
	return Launch{Command: slices.Concat(step, node), Nodes: nodes}, nil
}

//go:embed ray_launcher.py
var rayLauncher string

// Ray runs one task on each node, from the interpreter that the command "ray" belongs to.
func Ray(address string, node []string) (Launch, error) {
	var candidates []string
	if ray, err := exec.LookPath("ray"); err == nil {
		candidates = []string{filepath.Join(filepath.Dir(ray), "python3"), filepath.Join(filepath.Dir(ray), "python")}
	}
	for _, candidate := range append(candidates, "python3", "python") {
		if python, err := exec.LookPath(candidate); err == nil {
			return Launch{Command: slices.Concat([]string{python, "-c", rayLauncher, address}, node)}, nil
		}
	}
	return Launch{}, errors.New("--ray needs the Python that has Ray on PATH")
}

// expandHosts reads a list such as "a,node[01-03,7]". It gives none for what it does not understand, or for over a million.
func expandHosts(list string) (hosts []string) {
	const most = 1 << 20
	for list != "" {
		names := []string{""}
		for list != "" && list[0] != ',' {
			end := strings.IndexAny(list+",", "[,")
			options := []string{list[:end]}
			if end == 0 {
				inside, rest, _ := strings.Cut(list[1:], "]")
				options = expandNumbers(inside, most)
				end = len(list) - len(rest)
			}
			list = list[end:]
			if len(options) == 0 || len(hosts)+len(names)*len(options) > most {
				return nil
			}
			var longer []string
			for _, name := range names {
				for _, option := range options {
					longer = append(longer, name+option)
				}
			}
			names = longer
		}
		for _, name := range names {
			// Such words name groups, files or exclusions.
			if name == "" || strings.ContainsAny(name, "@^!&/ ") || name[0] == '-' {
				return nil
			}
			name, _, _ = strings.Cut(name, ":") // a count of slots
			hosts = append(hosts, name)
		}
		list = strings.TrimPrefix(list, ",")
	}
	return hosts
}

func expandNumbers(ranges string, most int) (numbers []string) {
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 30)
		last, lastErr := strconv.ParseUint(to, 10, 30)
		wellFormed := firstErr == nil && lastErr == nil && first <= last
		if !wellFormed || len(numbers)+int(last-first) > most {
			return nil
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers
}
