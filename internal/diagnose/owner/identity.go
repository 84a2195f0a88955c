package owner

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/pystackx/pystackx/internal/known"
)

// LongestTitle leaves room for "Crash: " in 100 columns.
const LongestTitle = 92

// Title is such as "deadlock in transfer". A long C++ name is shortened to fit.
func Title(what, function string) string {
	what += " in "
	isCxx := strings.Contains(function, "::") || strings.Index(function, "<") > 0
	if isCxx {
		function = known.ShortName(function, LongestTitle-len(what))
	}
	return Clip(what+function, LongestTitle)
}

// Clip cuts a title to a number of columns.
func Clip(text string, columns int) string { return ansi.Truncate(text, columns, "…") }

// Signature is the digest of what tells one bug from another.
func Signature(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:6])
}

// PreviousSignature returns the signature by which lists may still know a revised report: the one that it was saved
// with or, if that still stands, the previous one that it was saved with.
func PreviousSignature(saved, savedPrevious, revised string) string {
	for _, signature := range []string{saved, savedPrevious} {
		if signature != "" && signature != revised {
			return signature
		}
	}
	return ""
}
