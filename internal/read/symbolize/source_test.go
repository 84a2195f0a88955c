package symbolize

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestFirstLines(t *testing.T) {
	for name, text := range map[string]string{
		"LF":           "a\nb\n  café()\n",
		"CRLF and BOM": "\ufeffa\r\nb\r\n\tcafé()  \r\n",
		"CR":           "a\rb\rcafé()",
		"form feed":    "a\n\x0c\ncafé()",
		"Latin-1":      "#!/bin/python\n# -*- coding: latin-1 -*-\ncaf\xe9()\n",
	} {
		if got := firstLines([]byte(text), 3); len(got) != 3 || shorten(got[2]) != "café()" {
			t.Errorf("%s: %q", name, got)
		}
	}
}

// The bytes are Python's own encoding of the text.
func TestDeclaredEncodings(t *testing.T) {
	const script = "import sys; sys.stdout.buffer.write(('#!/bin/python\\n# coding=%s\\n%s' % tuple(sys.argv[1:])).encode(sys.argv[1]))"
	t.Setenv("PYTHONUTF8", "1")
	for name, text := range map[string]string{
		"cp1252": "€é“", "Windows-1251": "да", "latin_1": "é", "iso8859_15": "€", "koi8_r": "да", "cp437": "é", "cp850": "é", "mac_roman": "é",
		"shift_jis": "表示", "cp932": "表示", "euc_jp": "表示", "gbk": "中文", "gb2312": "中文", "big5": "中文", "cp949": "한글", "utf8": "é",
		"mac_cyrillic": "да", "tis_620": "ไทย", "sjis": "表示", "latin9": "€", "euc-kr": "한글", "cp866": "да", "gb18030": "中文",
	} {
		if got := firstLines([]byte(testbed.Run(t, "python3", "-c", script, name, text)), 3); got[2] != text {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func FuzzFirstLines(f *testing.F) {
	f.Add([]byte("# coding=iso-8859-1\r\nx = '\xe9'\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, line := range firstLines(text, 5) {
			line = shorten(line)
			if !utf8.ValidString(line) || len(line) > maxSourceLine+8 || strings.ContainsAny(line, "\r\n") {
				t.Errorf("%q", line)
			}
		}
	})
}
