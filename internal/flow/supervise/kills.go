package supervise

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native/tree"
)

const maxDoubtfulKills = 10

// A killLog decides which deaths by SIGKILL to mention. Programs often kill their own children, which is no news.
type killLog struct {
	// counterFile counts the kills of the out-of-memory killer, for the nearest control group that has a count.
	counterFile string
	oomKills    int
	doubtful    []string
}

func newKillLog() killLog {
	log := killLog{counterFile: procfs.OOMCounter()}
	log.oomKills, _ = procfs.OOMKills(log.counterFile)
	return log
}

func (k *killLog) record(end tree.Event, isCommand bool, note func(string)) {
	text := fmt.Sprintf("process %d (%s) was killed by SIGKILL", end.PID, quoteCommand(end.Command))
	count, _ := procfs.OOMKills(k.counterFile)
	switch {
	case count > k.oomKills:
		k.oomKills++
		note(text + ", probably from the OOM killer: its count in " + k.counterFile + " has risen")
	case isCommand || end.ParentAsleep:
		note(text + ", which leaves no stack to report")
	case len(k.doubtful) < maxDoubtfulKills:
		k.doubtful = append(k.doubtful, text+", perhaps by its own parent")
	}
}

// quoteCommand shows where each word ends, and where the line was cut, so that the note's secrets can be masked whole.
func quoteCommand(command []string) string {
	const longest = 100
	words := slices.Clone(command)
	for i, word := range words {
		if strings.ContainsAny(word, " \t\n'\"") {
			words[i] = strconv.Quote(word)
		}
	}
	line := strings.Join(words, " ")
	if len(line) > longest {
		return strings.ToValidUTF8(line[:longest], "") + "…"
	}
	return line
}

// mentionDoubtful is for a run that has failed, where any doubtful kill may be the reason.
func (k *killLog) mentionDoubtful(note func(string)) {
	for _, text := range k.doubtful {
		note(text)
	}
}
