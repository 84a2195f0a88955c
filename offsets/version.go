package offsets

import (
	"fmt"
	"strconv"
	"strings"
)

// A Version is a release of CPython.
type Version struct {
	Major, Minor, Patch int
	// Suffix is empty for a final release, else such as "b2", "rc1" or "+".
	Suffix       string
	FreeThreaded bool
}

// VersionFromHex decodes PY_VERSION_HEX.
func VersionFromHex(hex uint32) Version {
	v := Version{Major: int(hex >> 24), Minor: int(hex >> 16 & 0xff), Patch: int(hex >> 8 & 0xff)}
	if stage, early := map[uint32]string{0xa: "a", 0xb: "b", 0xc: "rc"}[hex>>4&0xf]; early {
		v.Suffix = stage + strconv.Itoa(int(hex&0xf))
	}
	return v
}

func (v Version) String() string {
	return fmt.Sprintf("%d.%d.%d%s", v.Major, v.Minor, v.Patch, v.Suffix)
}

// AtLeast reports whether v is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

// An UnsupportedError is for a version whose layout is not known.
type UnsupportedError struct{ Version Version }

func (e UnsupportedError) Error() string {
	switch v := e.Version; {
	case v.AtLeast(3, newestMinor+1):
		return fmt.Sprintf("CPython %s is newer than this pystackx, which reads up to 3.%d; upgrade pystackx to see its Python frames", v, newestMinor)
	case v.isPreview():
		return fmt.Sprintf("CPython %s is an alpha or beta, whose internals differ from those of the release that pystackx reads", v)
	}
	return fmt.Sprintf("CPython %s is not supported; pystackx reads 2.7 and 3.6 to 3.%d", e.Version, newestMinor)
}

func (v Version) isPreview() bool {
	return strings.HasPrefix(v.Suffix, "a") || strings.HasPrefix(v.Suffix, "b")
}

// For returns the layout in a version's headers. From 3.13, where offsets move
// between patch releases, use [FromDebugOffsets].
func For(v Version) (*Layout, error) {
	layout, _ := generated(v)
	if layout == nil || v.isPreview() {
		return nil, UnsupportedError{v}
	}
	layout.Version = v
	return layout, nil
}
