// Package view decides what is shown of a report: which frames get a row, what is folded or grouped, and in which
// words. It only reads a report and writes nothing, so that the text, a page, a profile and a live view all show the
// same. Every text that it returns is safe for a terminal.
//
// Begin at [Stack], which makes rows of frames, and [Group], which is threads or tasks that are shown once.
// [Summarise] gives the few lines at the top of a dump, and [Incidents] what the formats for CI show.
package view
