package cluster

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/sys/job"
	"github.com/pystackx/pystackx/report"
)

// A Launch is a command that runs a node's part on each machine.
type Launch struct {
	Command []string
	// Nodes are those that should answer, if that is known.
	Nodes []string
}

// announcement begins a line by which a launcher of our own names a node that should answer.
const announcement = "pystackx expects "

// A gathering is what has been heard from the nodes so far.
type gathering struct {
	expected []string
	// nodes has the nodes that have greeted, and whether each has answered.
	nodes map[string]bool
	// labels has the launcher's names for those nodes.
	labels   map[string]bool
	reports  []*report.Report
	warnings []string
	// chatter is the last of the launcher's own output.
	chatter []string
}

// Gather runs a launch until it ends or its time is up. What went wrong on a node is a warning.
func Gather(ctx context.Context, launch Launch, timeout time.Duration, progress func(answered, expected int)) ([]*report.Report, []string, error) {
	const grace = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, input, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = output.Close() }()
	// The launcher stays in our process group, where it can ask for a password.
	command := exec.CommandContext(ctx, launch.Command[0], launch.Command[1:]...)
	command.Stdout = input
	command.Stderr = input
	command.WaitDelay = grace
	// A launcher written in Python, as clush is, would hold the answers back, and lose them when its time is up.
	command.Env = append(os.Environ(), "PYTHONUNBUFFERED=1")
	command.Cancel = func() error {
		// The tree has what the launcher has started here, such as an ssh for each node. WaitDelay does the waiting.
		job.TreeOf(command.Process.Pid).End(job.Step{Signal: syscall.SIGTERM})
		return nil
	}
	err = command.Start()
	_ = input.Close()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot run the launcher: %w", err)
	}
	ended := make(chan error, 1)
	go func() {
		ended <- command.Wait()
		// What the launcher has left behind may keep the pipe open. What is in the pipe by now takes no time to read.
		_ = output.SetReadDeadline(time.Now().Add(grace))
	}()
	g := &gathering{expected: launch.Nodes, nodes: map[string]bool{}, labels: map[string]bool{}}
	g.listen(output, progress)
	failure := <-ended
	g.explain(launch.Command[0], failure, ctx.Err() != nil, timeout)
	return g.reports, g.warnings, nil
}

// listen reads the launcher's output to its end.
func (g *gathering) listen(output io.Reader, progress func(answered, expected int)) {
	const longestLine = 1 << 20
	frames := &assembler{deliver: g.receive}
	lines := bufio.NewReaderSize(output, longestLine)
	for {
		line, err := lines.ReadSlice('\n')
		if !frames.addLine(string(line)) {
			g.overhear(string(line))
		}
		progress(len(g.reports), max(len(g.expected), len(g.nodes)))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// overhear takes a line that has no frame.
func (g *gathering) overhear(line string) {
	const mostKept = 8
	const longest = 300
	line = strings.TrimSpace(line)
	if node, found := strings.CutPrefix(line, announcement); found {
		g.expected = append(g.expected, node)
		return
	}
	mayBePieceOfFrame := len(line) >= lineLength/4 && !strings.Contains(line, " ")
	if line == "" || mayBePieceOfFrame {
		return
	}
	if len(line) > longest {
		line = line[:longest] + "…"
	}
	g.chatter = append(g.chatter, strings.ToValidUTF8(line, ""))
	g.chatter = g.chatter[max(len(g.chatter)-mostKept, 0):]
}

func (g *gathering) receive(text []byte, prefix string) {
	var m message
	if json.Unmarshal(text, &m) != nil {
		return
	}
	answers := m.Error != "" || m.Report != nil
	g.nodes[m.Node] = g.nodes[m.Node] || answers
	g.labels[strings.Trim(prefix, "[]: ")] = true
	if m.Report != nil {
		contents, err := archive.Load(bytes.NewReader(m.Report))
		if err != nil {
			m.Error = err.Error()
		}
		for _, r := range contents.Reports {
			for i := range r.Warnings {
				r.Warnings[i] = m.Node + ": " + r.Warnings[i]
			}
			archive.Compact(r)
			g.reports = append(g.reports, r)
		}
	}
	if m.Error != "" {
		g.warnings = append(g.warnings, m.Node+": "+m.Error)
	}
}

// explain puts the silent nodes first, as a silent node is often the culprit.
func (g *gathering) explain(launcher string, failure error, timedOut bool, timeout time.Duration) {
	var silent, slow, lines []string
	for _, node := range slices.Sorted(maps.Keys(g.nodes)) {
		g.labels[node] = true
		g.labels[shortName(node)] = true
		if !g.nodes[node] {
			slow = append(slow, node)
		}
	}
	for _, node := range g.expected {
		heard := g.labels[node] || g.labels[shortName(node)]
		// If enough nodes have greeted, the launcher merely knows them by other names.
		if !heard && len(g.nodes) < len(g.expected) {
			silent = append(silent, node)
		}
	}
	within := ""
	if timedOut {
		within = " within " + timeout.String()
	}
	if len(silent) > 0 {
		lines = append(lines, "no answer"+within+" from "+listOf(silent))
	}
	if len(slow) > 0 {
		lines = append(lines, "no whole report"+within+" from "+listOf(slow)+", where pystackx had started")
	}
	switch {
	case timedOut && len(lines) == 0:
		lines = append(lines, fmt.Sprintf("%s had not ended after %v, so a node may be missing", launcher, timeout))
	case failure != nil && !timedOut:
		lines = append(lines, fmt.Sprintf("%s failed (%v), so a node may be missing", launcher, failure))
	}
	// A launcher may succeed although a node has not, and say so only in its output.
	for _, line := range g.chatter {
		if len(lines) > 0 || len(g.nodes) == 0 || isComplaint(line) {
			g.warnings = append(g.warnings, launcher+" said: "+line)
		}
	}
	g.warnings = append(lines, g.warnings...)
}

func shortName(host string) string {
	short, _, _ := strings.Cut(host, ".")
	return short
}

func isComplaint(line string) bool {
	return slices.ContainsFunc([]string{"not found", "No such file", "exited with", "ssh:", "denied", "refused"}, func(words string) bool {
		return strings.Contains(line, words)
	})
}

func listOf(nodes []string) string {
	const mostNamed = 32
	if len(nodes) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(nodes[:mostNamed], ", "), len(nodes)-mostNamed)
	}
	return strings.Join(nodes, ", ")
}
