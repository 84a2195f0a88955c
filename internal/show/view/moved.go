package view

import (
	"github.com/pystackx/pystackx/internal/words"
)

// Escape is [words.Escape].
func Escape(text string) string { return words.Escape(text) }

// Commas is [words.Commas].
func Commas(n int) string { return words.Commas(n) }
