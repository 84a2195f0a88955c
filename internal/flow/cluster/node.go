// Package cluster dumps a job on all its machines, through the launcher that the job already has.
// It runs no daemon, and has no network code.
package cluster

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/report"
)

// A Request is what each node is asked for.
type Request struct {
	Match    string `json:",omitempty"`
	SlurmJob string `json:",omitempty"`
	// ShowSecrets has the node send them. Otherwise they never leave it.
	ShowSecrets bool `json:",omitempty"`

	AllFrames, Tasks, Locals, Stop bool          `json:",omitempty"`
	LocalsDepth, LocalsLength      int           `json:",omitempty"`
	Watch                          time.Duration `json:",omitempty"`
}

// Word is the request as one argument, which no shell would change.
func (r Request) Word() string {
	text, _ := json.Marshal(r) // it has nothing that could fail
	return "r" + base64.RawURLEncoding.EncodeToString(text)
}

// ParseRequest undoes [Request.Word].
func ParseRequest(word string) (r Request, err error) {
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(word, "r"))
	if err = cmp.Or(err, json.Unmarshal(text, &r)); err != nil {
		return r, fmt.Errorf("not a request from 'pystackx cluster': %w", err)
	}
	return r, nil
}

// A greeting comes first, so that a node which then takes too long can be named. An answer has a Report or an Error.
type message struct {
	Node   string
	Report json.RawMessage `json:",omitempty"`
	Error  string          `json:",omitempty"`
}

// The script for Ray says through these which node it is on.
const (
	nodeVariable, rayletVariable, namesVariable = "PYSTACKX_NODE", "PYSTACKX_RAYLET", "PYSTACKX_NAMES"
)

// Answer is all that a node does. dump reads the Python processes that its argument accepts.
func Answer(w io.Writer, request Request, dump func(wanted func(pid int) bool) (*report.Report, error)) error {
	hostname, _ := os.Hostname()
	name := cmp.Or(os.Getenv(nodeVariable), hostname)
	if request.SlurmJob != "" {
		name = cmp.Or(os.Getenv("SLURMD_NODENAME"), name)
	}
	send := func(m message) error {
		text, _ := json.Marshal(m) // it has nothing that could fail
		return writeMessage(w, text)
	}
	if err := send(message{Node: name}); err != nil {
		return err
	}
	// dump masks its own report. This is for the texts that are added here.
	masker := redact.Unless(request.ShowSecrets)
	masker.LearnEnvironment(os.Environ())
	r, err := dump(request.members())
	if err != nil {
		return send(message{Node: name, Error: masker.Text(err.Error())})
	}
	var names map[int]string
	_ = json.Unmarshal([]byte(os.Getenv(namesVariable)), &names) // there may be none
	for _, p := range r.All() {
		p.Host = name
		p.Name = cmp.Or(masker.Text(names[p.PID]), rayTitle(p.Command))
	}
	for _, f := range r.Findings {
		f.Hosts = []string{name}
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return send(message{Node: name, Report: text})
}

// rayTitle is the actor or the task that a worker has named itself after.
func rayTitle(command []string) string {
	title, isWorker := strings.CutPrefix(strings.TrimSpace(strings.Join(command, " ")), "ray::")
	if !isWorker {
		return ""
	}
	return title
}

// members accepts the processes of the job on this node.
func (r Request) members() func(pid int) bool {
	const mostMembers = 1 << 16
	var roots []int
	switch raylet, err := strconv.Atoi(os.Getenv(rayletVariable)); {
	case r.SlurmJob != "":
		node := "SLURMD_NODENAME=" + os.Getenv("SLURMD_NODENAME")
		roots = slices.DeleteFunc(procfs.Processes(), func(pid int) bool {
			environment := procfs.Process(pid).Environment()
			return !slices.Contains(environment, "SLURM_JOB_ID="+os.Getenv("SLURM_JOB_ID")) || !slices.Contains(environment, node)
		})
	case err == nil:
		// The parent is the worker that runs the script's own task.
		workers, _ := procfs.Family([]int{raylet}, mostMembers)
		roots = slices.DeleteFunc(workers, func(pid int) bool {
			title := rayTitle(procfs.Process(pid).CommandLine())
			return pid == os.Getppid() || title == "" || strings.HasSuffix(title, "Agent")
		})
	default:
		return func(int) bool { return true }
	}
	// A process that renames itself loses the record of its environment, so descendants count too.
	family, _ := procfs.Family(roots, mostMembers)
	slices.Sort(family)
	return func(pid int) bool {
		_, found := slices.BinarySearch(family, pid)
		return found
	}
}
