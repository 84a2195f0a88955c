package symbolize

import (
	"bytes"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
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
		return encoding.Nop // most files have no declaration, and compiling the pattern is slow
	}
	const optionalFirstLine = `^(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n|\r|\n))??`
	const comment = `[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)`
	declaration := regexp.MustCompile(optionalFirstLine + comment).FindSubmatch(head)
	if declaration == nil {
		return encoding.Nop
	}
	name := registeredName(string(declaration[1]))
	if name == "maccyrillic" { // the one codec of ours that IANA has not registered
		return charmap.MacintoshCyrillic
	}
	if found, _ := ianaindex.IANA.Encoding(name); found != nil {
		return found
	}
	return encoding.Nop
}

// registeredName turns Python's spelling of an encoding into IANA's name for it, or for a superset.
func registeredName(spelling string) string {
	// Python ignores case and punctuation, and Emacs adds the kind of line end.
	bare := strings.NewReplacer("-unix", "", "-dos", "", "-", "", "_", "").Replace(strings.ToLower(spelling))
	return strings.NewReplacer(
		"cp874", "windows-874", "tis620", "windows-874", "iso885911", "windows-874",
		"cp932", "shift_jis", "ms932", "shift_jis", "sjis", "shift_jis", "shiftjis", "shift_jis",
		"cp949", "euc-kr", "korean", "euc-kr", "cp950", "big5", "big5hkscs", "big5", "gb2312", "gbk", "chinese", "gbk",
		"macroman", "macintosh", "latin9", "iso-8859-15", "isolatin", "latin",
		// These begin the names of whole families.
		"iso8859", "iso-8859-", "iso2022", "iso-2022-", "cp125", "windows-125", "windows", "windows-",
		"koi8", "koi8-", "euc", "euc-",
	).Replace(bare)
}
