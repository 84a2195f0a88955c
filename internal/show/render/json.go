package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// IndentedJSON writes any document for people to read.
func IndentedJSON(w io.Writer, document any) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, marshal(document), "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, indented.String())
	return err
}

// JSON writes a report on one line. It gives what encoding/json would, but
// encodes each site only once, which on a deep stack is eight times as fast.
func JSON(w io.Writer, r *report.Report) error {
	j := jsonWriter{bufio.NewWriterSize(w, 64<<10), map[*report.Site][]byte{}}
	outer := *r
	outer.Processes = []*report.Process{}
	j.around(&outer, "processes", len(r.Processes), func(i int) {
		process := *r.Processes[i]
		process.Threads = []*report.Thread{}
		j.around(&process, "threads", len(r.Processes[i].Threads), func(n int) { j.thread(r.Processes[i].Threads[n]) })
	})
	_ = j.WriteByte('\n')
	return j.Flush()
}

// A jsonWriter leaves any failure to Flush to report.
type jsonWriter struct {
	*bufio.Writer
	sites map[*report.Site][]byte
}

// around writes an object in which one empty list is filled by item. The list's
// key cannot occur inside a string, where its quotes would be escaped.
func (j jsonWriter) around(object any, key string, count int, item func(int)) {
	opening := `"` + key + `":[`
	before, after, _ := bytes.Cut(marshal(object), []byte(opening))
	_, _ = j.Write(append(before[:len(before):len(before)], opening...))
	for i := range count {
		if i > 0 {
			_ = j.WriteByte(',')
		}
		item(i)
	}
	_, _ = j.Write(after)
}

func (j jsonWriter) thread(t *report.Thread) {
	thread := *t
	thread.Frames = []report.Frame{}
	var buffer []byte
	j.around(&thread, "frames", len(t.Frames), func(i int) {
		buffer = j.appendFrame(buffer[:0], &t.Frames[i])
		_, _ = j.Write(buffer)
	})
}

func (j jsonWriter) appendFrame(b []byte, f *report.Frame) []byte {
	site := j.sites[f.Site]
	if site == nil {
		site = bytes.TrimSuffix(marshal(f.Site), []byte("}"))
		j.sites[f.Site] = site
	}
	b = append(b, site...)
	address := func(key string, value report.Addr) {
		if value != 0 {
			b = append(strconv.AppendUint(append(b, key...), uint64(value), 16), '"')
		}
	}
	word := func(key, value string) {
		if value != "" {
			b = appendWord(append(b, key...), value)
		}
	}
	address(`,"sp":"0x`, f.SP)
	address(`,"cfa":"0x`, f.CFA)
	word(`,"unwound_by":`, string(f.UnwoundBy))
	word(`,"paired_by":`, string(f.PairedBy))
	if f.Eval {
		b = append(b, `,"eval":true`...)
	}
	if f.Gap {
		b = append(b, `,"gap":true`...)
	}
	if f.Unverified {
		b = append(b, `,"unverified":true`...)
	}
	if len(f.Locals) > 0 {
		b = append(append(b, `,"locals":`...), marshal(f.Locals)...)
	}
	return append(b, '}')
}

func appendWord(b []byte, word string) []byte {
	for i := range len(word) {
		if c := word[i]; (c < 'a' || c > 'z') && c != '-' {
			return append(b, marshal(word)...)
		}
	}
	return append(append(append(b, '"'), word...), '"')
}

// marshal also escapes the control characters that JSON allows raw, as it may be printed on a terminal.
func marshal(value any) []byte {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // reports hold nothing that cannot be encoded
	}
	var safe []byte
	for rest := bytes.TrimSpace(plain.Bytes()); ; {
		at := bytes.IndexFunc(rest, view.IsUnsafe)
		if at < 0 {
			return append(safe, rest...)
		}
		r, size := utf8.DecodeRune(rest[at:])
		safe = fmt.Appendf(append(safe, rest[:at]...), `\u%04x`, r)
		rest = rest[at+size:]
	}
}
