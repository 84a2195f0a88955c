package crash

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
)

// MayBeUnexpected reports whether an exit deserves a full reading: a sanitizer has asked for it, or a test is running.
// inherited is the environment that the process began with.
func MayBeUnexpected(p *capture.Process, pc native.Addr, status int, inherited []string) bool {
	if status != 0 && inSanitizer(p, pc) {
		return true
	}
	// A test's children have its frames by fork, and its variable by fork or by inheritance.
	if p.Info.Forked {
		return false
	}
	test := p.Getenv(testVariable)[testVariable]
	runsPytest := test != "" && !slices.Contains(inherited, testVariable+"="+test)
	return runsPytest || inTestCase(p)
}

func inSanitizer(p *capture.Process, pc native.Addr) bool {
	mapping, _ := p.Space.MappingFrom(pc)
	if library := known.LibraryOf(mapping.Path); library != known.NotSystem {
		return library == known.Sanitizer
	}
	// A sanitizer that is linked in makes the system call itself.
	at := slices.IndexFunc(p.Space.Modules(), func(m *native.Module) bool { return m.Path == mapping.Path })
	if at < 0 {
		return false
	}
	found := p.Space.Modules()[at].Locate([]native.Addr{pc}, false)[pc]
	return len(found) > 0 && strings.HasPrefix(found[0].Function, "__sanitizer::")
}
