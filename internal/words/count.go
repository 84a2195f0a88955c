package words

import (
	"strconv"
	"strings"
)

// Commas writes a number such as 12,345.
func Commas(n int) string {
	digits := strconv.Itoa(n)
	firstDigit := 0
	if n < 0 {
		firstDigit = 1
	}
	for at := len(digits) - 3; at > firstDigit; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Plural chooses the form of a word or phrase that agrees with a count: Plural(n, "waits", "wait").
func Plural(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}

// Count writes a number and its noun, such as "1 thread", "2 processes" or "3 more children".
func Count(n int, noun string) string {
	return Commas(n) + " " + Plural(n, noun, pluralOf(noun))
}

func pluralOf(noun string) string {
	switch {
	case strings.HasSuffix(noun, "child"):
		return noun + "ren"
	case strings.HasSuffix(noun, "s"), strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "sh"), strings.HasSuffix(noun, "x"):
		return noun + "es"
	}
	return noun + "s"
}
