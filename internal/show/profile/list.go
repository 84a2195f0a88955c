package profile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
)

type object = map[string]any

// A list writes JSON values with commas between them, as a timeline is too large to hold twice.
// It leaves any failure for Flush to report.
type list struct {
	*bufio.Writer
	started bool
}

func (l *list) comma() {
	if l.started {
		_ = l.WriteByte(',')
	}
	l.started = true
}

func (l *list) add(value any) {
	l.comma()
	text, _ := json.Marshal(value) // strings and numbers cannot fail
	_, _ = l.Write(text)
}

// open adds an object with some fields, and with one more whose value is the list that it returns.
// The caller ends that list and the object.
func (l *list) open(fields object, key string) *list {
	l.comma()
	text, _ := json.Marshal(fields)
	fmt.Fprintf(l.Writer, `%s,"%s":[`, bytes.TrimSuffix(text, []byte("}")), key)
	return &list{Writer: l.Writer}
}
