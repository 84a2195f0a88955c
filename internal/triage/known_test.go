package triage

import (
	"strings"
	"testing"
)

func FuzzParseKnown(f *testing.F) {
	f.Add("\ufeff3F9A1C07D2E4 # a bug\r\n\r\n")
	f.Add("\xff\xfe#\x00\n\x00")
	f.Fuzz(func(t *testing.T, text string) {
		known, _ := ParseKnown(strings.NewReader(text))
		for signature := range known {
			if len(signature) != signatureLength || signature != strings.ToLower(signature) {
				t.Errorf("%q", signature)
			}
		}
	})
}
