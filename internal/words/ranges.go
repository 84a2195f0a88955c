package words

import (
	"slices"
	"strconv"
	"strings"
)

// spansShown is how many spans a list names before it ends in an ellipsis.
const spansShown = 4

// A Span is the consecutive ids from First to Last, both included.
type Span struct{ First, Last int }

// Spans is a set of ids, in ascending order.
type Spans []Span

// SpansOf joins the consecutive ids. They may come in any order, and more than once.
func SpansOf(ids []int) Spans {
	var spans Spans
	for _, id := range slices.Sorted(slices.Values(ids)) {
		last := len(spans) - 1
		if last >= 0 && id-spans[last].Last <= 1 {
			spans[last].Last = id
			continue
		}
		spans = append(spans, Span{First: id, Last: id})
	}
	return spans
}

// Ranges lists ids, such as "7-9, 12".
func Ranges(ids []int) string { return SpansOf(ids).String() }

// String lists the first few spans, such as "7-9, 12".
func (spans Spans) String() string {
	var parts []string
	for _, span := range spans[:min(len(spans), spansShown)] {
		part := strconv.Itoa(span.First)
		if span.Last > span.First {
			part += "-" + strconv.Itoa(span.Last)
		}
		parts = append(parts, part)
	}
	if len(spans) > spansShown {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}

// Named puts a noun before the list, such as "rank 7" or "ranks 0-6, 8-511", and adds the count if the list is cut
// short. It is empty if there are no ids.
func (spans Spans) Named(noun string) string {
	if len(spans) == 0 {
		return ""
	}
	count := 0
	for _, span := range spans {
		count += span.Last - span.First + 1
	}
	name := Plural(count, noun, pluralOf(noun)) + " " + spans.String()
	if len(spans) > spansShown {
		name += " (" + Commas(count) + " in all)"
	}
	return name
}
