package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"
)

// JSON writes one document. Indenting doubles the time, so it is only for people.
func JSON(w io.Writer, document any, indented bool) error {
	encoder := json.NewEncoder(terminalSafe{w})
	encoder.SetEscapeHTML(false)
	if indented {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(document)
}

// terminalSafe escapes the control characters that JSON allows raw. An Encoder writes whole documents.
type terminalSafe struct{ w io.Writer }

func (t terminalSafe) Write(document []byte) (int, error) {
	safe, rest := []byte(nil), document
	for {
		at := bytes.IndexFunc(rest, func(r rune) bool { return r >= 0x7f && isUnsafe(r) })
		if at < 0 {
			break
		}
		r, size := utf8.DecodeRune(rest[at:])
		safe, rest = fmt.Appendf(append(safe, rest[:at]...), `\u%04x`, r), rest[at+size:]
	}
	if safe != nil {
		rest = append(safe, rest...)
	}
	_, err := t.w.Write(rest)
	return len(document), err
}
