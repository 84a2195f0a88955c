package verdict

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

// A signature is made before secrets are masked. This file keeps it the same when a masked report is revised.

// isMasked tells our mask from the stars that glibc puts around its words, as in "*** stack smashing detected ***".
func isMasked(part string) bool {
	isFromGlibc := strings.HasPrefix(part, "*** ") && strings.Contains(part, " ***")
	return strings.Contains(part, report.Mask) && !isFromGlibc
}

// signatureOfMasked is for a revised verdict, whose parts may have lost a secret since the saved verdict was drawn.
func (s *scene) signatureOfMasked(saved report.Crash) string {
	if !slices.ContainsFunc(s.signatureParts(), isMasked) {
		return s.Signature
	}
	// A title has the kind and the place, so if the title stands then nothing but the mask has changed.
	if s.Title == saved.Title && saved.Signature != "" {
		return saved.Signature
	}
	// The recipe leaves out each word with a digit, which nearly every secret has.
	masked := s.Message
	s.Message = strings.ReplaceAll(masked, report.Mask, "0")
	signature := owner.Signature(s.signatureParts()...)
	s.Message = masked
	return signature
}
