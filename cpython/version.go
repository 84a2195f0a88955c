package cpython

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

func (r *Runtime) exportedVersion() (offsets.Version, bool) {
	if symbol, found := r.Module.Export("Py_Version"); found {
		hex, err := native.ReadPointer(r.space, symbol.Start)
		return offsets.VersionFromHex(uint32(hex)), err == nil
	}
	// Before 3.11 there is only text. The text that Py_GetVersion uses cannot be a decoy.
	function, _ := r.Module.Symbol("Py_GetVersion")
	for _, addr := range r.space.DataReferences(function) {
		text := make([]byte, 16)
		if r.space.Read(addr, text) != nil {
			continue
		}
		if version, _, ok := parseVersion(text); ok {
			return version, true
		}
	}
	return offsets.Version{}, false
}

// parseVersion reads such as "3.9.18" or "3.10.0rc1" from the start of text.
func parseVersion(text []byte) (v offsets.Version, rest []byte, ok bool) {
	end := bytes.IndexAny(text, " \x00")
	if end < 0 {
		return v, nil, false
	}
	parts := strings.SplitN(string(text[:end]), ".", 3)
	if len(parts) != 3 {
		return v, nil, false
	}
	v.Suffix = strings.TrimLeft(parts[2], "0123456789")
	parts[2] = strings.TrimSuffix(parts[2], v.Suffix)
	for i, number := range []*int{&v.Major, &v.Minor, &v.Patch} {
		n, err := strconv.ParseUint(parts[i], 10, 8)
		*number = int(n)
		if err != nil {
			return v, nil, false
		}
	}
	return v, text[end:], (v.Major == 2 || v.Major == 3) && strings.Trim(v.Suffix, "abrc+0123456789") == ""
}

// scanForVersion looks for the whole of sys.version, which the interpreter
// formats into a static buffer as it starts: "3.9.18 (main, …) [GCC …]".
func scanForVersion(regions []region) (offsets.Version, bool) {
	const longestBanner = 300
	for _, region := range regions {
		for at := 0; at+1 < len(region.data); at++ {
			if region.data[at+1] != '.' {
				continue
			}
			mayBeginText := at%16 == 0 || region.data[at-1] == 0
			if !mayBeginText {
				continue
			}
			banner := region.data[at:min(at+longestBanner, len(region.data))]
			version, rest, ok := parseVersion(banner)
			rest, _, _ = bytes.Cut(rest, []byte{0})
			namesBuild := bytes.HasPrefix(rest, []byte(" (")) || bytes.HasPrefix(rest, []byte(" |"))
			namesCompiler := bytes.Contains(rest, []byte("["))
			if ok && namesBuild && namesCompiler {
				return version, true
			}
		}
	}
	return offsets.Version{}, false
}
