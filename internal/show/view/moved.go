package view

import (
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// Escape is [words.Escape].
func Escape(text string) string { return words.Escape(text) }

// Commas is [words.Commas].
func Commas(n int) string { return words.Commas(n) }

type kindFacts struct {
	Heading, Doubt   string
	Mild, NamesHosts bool
}

func about(kind report.FindingKind) kindFacts {
	facts := kindFacts{Heading: known.FindingName(kind), Mild: kind == report.Contention, NamesHosts: kind == report.OddOneOut}
	if kind == report.Deadlock || kind == report.Contention {
		facts.Doubt = "No owner is recorded, so that is inferred from the code."
	}
	return facts
}
