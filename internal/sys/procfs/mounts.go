package procfs

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Mount is one line of a mountinfo file.
type Mount struct {
	Point, Kind string
	Device      uint64
	// Layers are the directories of an overlay.
	Layers []string
}

// Mounts returns the mounts that a process sees, in the order in which they were mounted.
func (d Dir) Mounts() []Mount {
	text, _ := d.read("mountinfo")
	return parseMounts(text)
}

func parseMounts(text string) (mounts []Mount) {
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		words := strings.SplitN(before, " ", 6)
		if len(words) < 6 {
			continue
		}
		kind, options, _ := strings.Cut(after, " ")
		majorText, minorText, _ := strings.Cut(words[2], ":")
		major, _ := strconv.ParseUint(majorText, 10, 32)
		minor, _ := strconv.ParseUint(minorText, 10, 32)
		mount := Mount{Point: unescape(words[4]), Kind: kind, Device: unix.Mkdev(uint32(major), uint32(minor))}
		if kind == "overlay" {
			mount.Layers = pathsIn(options)
		}
		mounts = append(mounts, mount)
	}
	return mounts
}

func pathsIn(options string) (paths []string) {
	for word := range strings.FieldsFuncSeq(options, func(r rune) bool { return strings.ContainsRune(",=:\n", r) }) {
		if word[0] == '/' {
			paths = append(paths, unescape(word))
		}
	}
	return paths
}

func unescape(path string) string {
	if !strings.Contains(path, `\`) {
		return path
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(path)
}
