package crash

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
)

// sanitizerReport reads the error that AddressSanitizer keeps for a debugger: its kind, a score, and a description.
func (s *crashSite) sanitizerReport() string {
	const descriptionAt = 12
	at := slices.IndexFunc(s.names, func(name string) bool { return strings.HasPrefix(name, "__asan::") })
	if at < 0 || at >= len(s.frames) || s.frames[at].Module == nil {
		return ""
	}
	variable, found := s.frames[at].Module.Symbol("_ZN6__asan19ScopedInErrorReport14current_error_E")
	if !found {
		return ""
	}
	return known.DescribeAddressError(s.text(variable.Start + descriptionAt))
}
