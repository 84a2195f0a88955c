package triage

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pystackx/pystackx/internal/sys/wholefile"
	"github.com/pystackx/pystackx/internal/words"
)

// Update writes the list to a file, with each present signature on a line of its own below the entry that accepted its
// bug. It removes nothing, since the saved reports are still matched by the old entries. It returns what it has added.
func (k *Known) Update(path string, outdated []Renaming) (added []Renaming, err error) {
	text, added := k.withPresentSignatures(outdated)
	if len(added) == 0 {
		return nil, nil
	}
	// If the list is a link, the link stays.
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	if err := wholefile.Replace(path, wholefile.Bytes([]byte(text))); err != nil {
		return nil, err
	}
	return added, nil
}

func (k *Known) withPresentSignatures(outdated []Renaming) (text string, added []Renaming) {
	below := map[int][]Renaming{}
	isAdded := map[string]bool{}
	for _, renaming := range outdated {
		if isSignature(renaming.Signature) && !isAdded[renaming.Signature] {
			isAdded[renaming.Signature] = true
			added = append(added, renaming)
			line := k.lineOf[renaming.Previous]
			below[line] = append(below[line], renaming)
		}
	}
	ending := k.lineEnding()
	var list strings.Builder
	for i, line := range k.lines {
		list.WriteString(line)
		if len(below[i]) > 0 && !strings.ContainsAny(line, "\r\n") {
			list.WriteString(ending)
		}
		for _, renaming := range below[i] {
			// A title is a target's text, and must not begin a line of its own.
			title := words.Escape(strings.Join(strings.Fields(renaming.Title), " "))
			fmt.Fprintf(&list, "%s  # %s (was %s)%s", renaming.Signature, title, renaming.Previous, ending)
		}
	}
	return list.String(), added
}

// lineEnding follows the list's first line.
func (k *Known) lineEnding() string {
	for _, ending := range []string{"\r\n", "\r"} {
		if len(k.lines) > 0 && strings.HasSuffix(k.lines[0], ending) {
			return ending
		}
	}
	return "\n"
}
