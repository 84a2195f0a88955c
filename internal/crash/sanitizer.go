package crash

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
)

// sanitizerReport returns the text that AddressSanitizer keeps of its report, for a debugger.
func (s *crashSite) sanitizerReport() string {
	const longest = 64 << 10
	at := slices.IndexFunc(s.frames, func(f native.Frame) bool {
		return f.Module != nil && known.LibraryOf(f.Module.Path) == known.Sanitizer
	})
	if at < 0 {
		return ""
	}
	variable, found := s.frames[at].Module.Symbol("_ZN6__asanL20error_message_bufferE")
	if !found {
		return ""
	}
	// It points at the text or, in later releases, at a vector of it.
	for pointer, depth := variable.Start, 0; depth < 2; depth++ {
		pointer, _ = native.ReadPointer(s.Space, pointer)
		if text, _ := native.ReadString(s.Space, pointer, longest); known.SanitizerMessage(text) != "" {
			return known.SanitizerMessage(text)
		}
	}
	return ""
}
