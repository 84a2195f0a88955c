package inspect

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPickLines(t *testing.T) {
	for name, text := range map[string]string{
		"LF":           "a\nb\n  café()\n",
		"CRLF and BOM": "\ufeffa\r\nb\r\n\tcafé()  \r\n",
		"CR":           "a\rb\rcafé()",
		"form feed":    "a\n\x0c\ncafé()",
		"Latin-1":      "#!/bin/python\n# -*- coding: latin-1 -*-\ncaf\xe9()\n",
	} {
		if got := pickLines([]byte(text), []int{3, 99, 3}); got[3] != "café()" || len(got) != 1 {
			t.Errorf("%s: %q", name, got[3])
		}
	}
}

func FuzzPickLines(f *testing.F) {
	f.Add([]byte("# coding=iso-8859-1\r\nx = '\xe9'\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, line := range pickLines(text, []int{1, 2, 5}) {
			if !utf8.ValidString(line) || len(line) > maxSourceLine+8 || strings.ContainsAny(line, "\r\n") {
				t.Errorf("%q", line)
			}
		}
	})
}
