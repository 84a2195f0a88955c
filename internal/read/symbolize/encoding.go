package symbolize

import (
	"bytes"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeSource turns a file into UTF-8, by its byte order mark or its declaration (PEP 263).
func decodeSource(text []byte) string {
	decoded, _, _ := transform.String(unicode.BOMOverride(declaredEncoding(text).NewDecoder()), string(text))
	return decoded
}

func declaredEncoding(text []byte) encoding.Encoding {
	head := text[:min(len(text), 1024)]
	if !bytes.Contains(head, []byte("coding")) {
		return encoding.Nop
	}
	declaration := regexp.MustCompile(`^(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n|\r|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)`).FindSubmatch(head)
	if declaration == nil {
		return encoding.Nop
	}
	// Python takes more spellings of a name than the registries list.
	name := strings.ReplaceAll(strings.ToLower(string(declaration[1])), "_", "-")
	name = strings.NewReplacer("-unix", "", "-dos", "", "iso-latin", "latin", "iso8859", "iso-8859", "iso2022", "iso-2022",
		"cp932", "shift-jis", "cp949", "euc-kr", "cp950", "big5", "cp874", "windows-874", "mac-roman", "macintosh", "macroman", "macintosh",
		"mac-cyrillic", "x-mac-cyrillic", "eucjp", "euc-jp", "euckr", "euc-kr", "shiftjis", "shift-jis").Replace(name)
	for _, spelling := range []string{name, strings.ReplaceAll(name, "-", "")} {
		if found, _ := ianaindex.IANA.Encoding(spelling); found != nil {
			return found
		}
		if found, _ := htmlindex.Get(spelling); found != nil {
			return found
		}
	}
	return encoding.Nop
}
