package live

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// Mappings reads the address space as it is now.
func (p *Process) Mappings() ([]native.Mapping, error) {
	if p.focus != 0 {
		if mappings, err := p.focusedMappings(); err == nil && len(mappings) > 0 {
			return mappings, nil
		}
	}
	data, err := p.tasks.read(p.path("maps"), make([]byte, 0, 16<<10))
	if len(data) == 0 && p.switchThread() {
		data, err = p.tasks.read(p.path("maps"), nil)
	}
	if len(data) == 0 {
		if errors.Is(err, os.ErrPermission) {
			return nil, p.explainRefusal(err)
		}
		if err != nil && !isGone(err) {
			return nil, fmt.Errorf("cannot read the mappings of process %d: %w", p.info.PID, err)
		}
		return nil, p.exited()
	}
	return parseMaps(string(data)), nil
}

func parseMaps(text string) []native.Mapping {
	mappings := make([]native.Mapping, 0, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		m, ok := parseMapping(strings.TrimSuffix(line, "\n"))
		if !ok {
			continue
		}
		// The file is read in pieces, between which a running target may remap. The later word counts.
		for len(mappings) > 0 && mappings[len(mappings)-1].End > m.Start {
			mappings = mappings[:len(mappings)-1]
		}
		mappings = append(mappings, m)
	}
	return mappings
}

func parseMapping(line string) (m native.Mapping, ok bool) {
	ok = true
	field := func(separator string) string {
		var text string
		text, line, _ = strings.Cut(line, separator)
		return text
	}
	number := func(separator string, base int) uint64 {
		value, err := strconv.ParseUint(field(separator), base, 64)
		ok = ok && err == nil
		return value
	}
	m.Start, m.End = native.Addr(number("-", 16)), native.Addr(number(" ", 16))
	permissions := field(" ")
	m.Write, m.Exec = strings.Contains(permissions, "w"), strings.Contains(permissions, "x")
	m.Offset = number(" ", 16)
	m.Device = unix.Mkdev(uint32(number(":", 16)), uint32(number(" ", 16)))
	m.Inode = number(" ", 10)
	m.Path, m.Stale = strings.CutSuffix(strings.TrimLeft(line, " "), deletedSuffix)
	m.Path = strings.ReplaceAll(m.Path, `\012`, "\n")
	return m, ok && m.Start < m.End
}
