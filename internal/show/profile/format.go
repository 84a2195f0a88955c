package profile

import (
	"cmp"
	"fmt"
	"io"
	"strings"
)

// A Format is a kind of file that a profile can be written as.
type Format struct {
	Write func(*Profile, io.Writer) error
	// Ordered is set if the format uses the timeline, and Wall if it shows sleeping threads there, whatever the clock.
	Ordered, Wall bool
	// Endings are those of its files, the usual one first.
	Endings []string
	// name is py-spy's, for the formats that it has too.
	name string
}

func formats() []Format {
	return []Format{
		{Write: writeFlameGraph, Endings: []string{".html"}},
		{Write: writeSVG, Endings: []string{".svg"}, name: "flamegraph"},
		{Write: writePprof, Endings: []string{".pb.gz", ".pprof"}},
		{Write: writeFolded, Endings: []string{".folded"}, name: "raw"},
		{Write: writeSpeedscope, Endings: []string{".speedscope.json"}, name: "speedscope", Ordered: true},
		{Write: writeTrace, Endings: []string{".trace.json"}, name: "chrometrace", Ordered: true, Wall: true},
	}
}

// FormatOf picks a format by the ending of a file's name.
func FormatOf(file string) (Format, error) {
	var usual []string
	for _, format := range formats() {
		for _, ending := range format.Endings {
			if strings.HasSuffix(strings.ToLower(file), ending) {
				return format, nil
			}
		}
		usual = append(usual, format.Endings[0])
	}
	return Format{}, fmt.Errorf("the ending of %s picks the format: %s", cmp.Or(file, "the file"), strings.Join(usual, ", "))
}

// FormatNames lists the values of --format.
func FormatNames() (names []string) {
	for _, format := range formats() {
		if format.name != "" {
			names = append(names, format.name)
		}
	}
	return names
}

// FormatNamed picks one of [FormatNames].
func FormatNamed(name string) (Format, error) {
	for _, format := range formats() {
		if name != "" && strings.EqualFold(format.name, name) {
			return format, nil
		}
	}
	return Format{}, fmt.Errorf("--format is one of %s, not %q", strings.Join(FormatNames(), ", "), name)
}
