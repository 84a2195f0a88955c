package triage

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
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

func TestPreviousSignatureIsStillKnown(t *testing.T) {
	result := &report.Triage{Groups: []*report.Group{
		{Signature: "a", PreviousSignatures: []string{"old"}},
		{Signature: "b", PreviousSignatures: []string{"old"}},
		{Signature: "c", PreviousSignatures: []string{"other"}},
	}}
	unknown, outdated := Known{"old": true, "b": true}.Mark(result)
	if unknown != 1 || *result.Groups[2].Known || len(outdated) != 1 || outdated[0] != (Replacement{"old", result.Groups[0]}) {
		t.Error(unknown, outdated)
	}
}
