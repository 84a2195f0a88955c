package triage

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/flow/archive"
)

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '.' || r == '-' || r == '_' })
}

func isCoreWord(word string) bool { return word == "core" || word == "coredump" }

// isCandidate takes from a folder only what is named like a report or a core, as CI keeps much else there.
func isCandidate(name string) bool {
	return archive.MayBeReport(name) || slices.ContainsFunc(wordsOf(name), isCoreWord)
}

// isForeign is for a candidate that could not be read. It is true if the file is plainly neither a report nor a core,
// as are coverage.json, test_core.log and _core.so.
func isForeign(path string) bool {
	if isOwnOutput(path) {
		return true
	}
	name := filepath.Base(path)
	if archive.MayBeReport(name) {
		return archive.IsForeign(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head, err := io.ReadAll(io.LimitReader(file, 512))
	if err != nil {
		return false
	}
	const typeOffset = elf.EI_NIDENT
	switch {
	case bytes.HasPrefix(head, []byte(elf.ELFMAG)):
		hasType := len(head) >= typeOffset+2
		return hasType && elf.Type(binary.LittleEndian.Uint16(head[typeOffset:])) != elf.ET_CORE
	case len(head) == 0 || bytes.IndexByte(head, 0) >= 0:
		return !isNamedAsDump(name)
	}
	return archive.IsForeign(path)
}

// isNamedAsDump is true of core, core.4242, core.4242.host and python.core.zst, but not of core.pyc or core-1.2.tar.gz.
func isNamedAsDump(name string) bool {
	words := wordsOf(name)
	if slices.Contains(words, "tar") || slices.Contains(words, "pyc") {
		return false
	}
	isNumber := func(word string) bool { return strings.Trim(word, "0123456789") == "" }
	last := words[len(words)-1]
	endsAsDump := isCoreWord(last) || isNumber(last) || slices.Contains([]string{"dump", "gz", "zst", "xz", "lz4"}, last)
	isNumberedCore := isCoreWord(words[0]) && slices.ContainsFunc(words, isNumber)
	return endsAsDump || isNumberedCore
}

// isOwnOutput is true of the empty file that a shell has made for our result, as in: triage --json out > out/bugs.json
func isOwnOutput(path string) bool {
	file, fileErr := os.Stat(path)
	output, outputErr := os.Stdout.Stat()
	return fileErr == nil && outputErr == nil && os.SameFile(file, output)
}
