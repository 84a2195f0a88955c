package symbols

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"strings"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/elfmap"
	"github.com/pystackx/pystackx/native/internal/unpack"
)

const (
	debugRoot        = "/usr/lib/debug"
	maxMiniDebugInfo = 64 << 20
	maxChecksummed   = 4 << 30
)

// DebugFile finds the separate debug file of f, which is installed at
// location. It returns nil unless a candidate's build id or checksum agrees.
// The error names a candidate whose mount did not answer.
func DebugFile(f *elfmap.File, location string, open func(string) (*confined.File, error)) (_ *elfmap.File, unanswered error) {
	id := f.BuildID()
	var candidates []string
	if id != nil {
		candidates = append(candidates, pathByID(id))
	}
	link := cursor.At(f.Named(".gnu_debuglink"), 0)
	name := string(link.CString())
	link.Align(4)
	checksum := link.U32()
	if link.Err() == nil && !strings.Contains(name, "/") {
		dir := path.Dir(location)
		candidates = append(candidates, path.Join(dir, name), path.Join(dir, ".debug", name), path.Join(debugRoot, dir, name))
	}
	for _, candidate := range candidates {
		if candidate == location {
			continue
		}
		var debug *elfmap.File
		file, err := open(candidate)
		if err == nil {
			debug, err = elfmap.Open(file)
		}
		if confined.Unanswered(err) && unanswered == nil {
			unanswered = fmt.Errorf("debug file %s: %w", candidate, err)
		}
		if err != nil {
			continue
		}
		if isDebugFileOf(debug, id, checksum) {
			return debug, nil
		}
		debug.Close()
	}
	return nil, unanswered
}

// isDebugFileOf compares a build id or, for a module that has none, the checksum from .gnu_debuglink.
func isDebugFileOf(debug *elfmap.File, id []byte, checksum uint32) bool {
	if id != nil {
		return bytes.Equal(debug.BuildID(), id)
	}
	size := uint64(len(debug.Data))
	return size <= maxChecksummed && crc32.ChecksumIEEE(debug.Slice(0, size)) == checksum
}

// pathByID returns where the debug file with a build id is installed. The id must not be empty.
func pathByID(id []byte) string {
	text := hex.EncodeToString(id)
	return debugRoot + "/.build-id/" + text[:2] + "/" + text[2:] + ".debug"
}

// SharedFilePaths lists where dwz's common file may be, for f at location. A relative name starts at whichever file
// has the DWARF.
func SharedFilePaths(f *elfmap.File, location, name string, id []byte) []string {
	dir := path.Dir(location)
	paths := []string{name}
	if !path.IsAbs(name) {
		paths = []string{path.Join(dir, name), path.Join(dir, ".debug", name), path.Join(debugRoot, dir, name)}
		if own := f.BuildID(); own != nil {
			paths = append(paths, path.Join(path.Dir(pathByID(own)), name))
		}
	}
	return append(paths, path.Join(dir, path.Base(name)), pathByID(id))
}

// MiniDebugInfo returns the symbols that Fedora and its relatives keep,
// compressed, in the .gnu_debugdata section of a stripped file.
func MiniDebugInfo(f *elfmap.File) (elfmap.Table, error) {
	packed := f.Named(".gnu_debugdata")
	if packed == nil {
		return elfmap.Table{}, nil
	}
	inner, err := unpackImage(packed)
	if err != nil {
		return elfmap.Table{}, fmt.Errorf("damaged .gnu_debugdata: %w", err)
	}
	return inner.Symtab(), nil
}

func unpackImage(packed []byte) (*elfmap.File, error) {
	reader, format, err := unpack.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	if format != "xz" {
		return nil, errors.New("it is not xz data")
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxMiniDebugInfo))
	if err != nil {
		return nil, err
	}
	return elfmap.Parse(data)
}
