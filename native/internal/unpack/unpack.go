// Package unpack decompresses a stream whose format is told by its first bytes, within a bound on memory. It reads only
// the stream that [NewReader] is given.
package unpack

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// maxWindow bounds a decoder's memory. It is enough for xz -9 and zstd --ultra -22.
const maxWindow = 128 << 20

// Format names the compression that head begins with, or is empty.
func Format(head []byte) string {
	for _, known := range [][2]string{
		{"gzip", "\x1f\x8b"}, {"xz", "\xfd7zXZ\x00"},
		{"zstd", "\x28\xb5\x2f\xfd"}, {"zstd", "\x50\x2a\x4d\x18"}, // pzstd begins with a skippable frame
		{"lz4", "\x04\x22\x4d\x18"}, {"lz4", "\x02\x21\x4c\x18"},
	} {
		if bytes.HasPrefix(head, []byte(known[1])) {
			return known[0]
		}
	}
	return ""
}

// NewReader returns the contents of source, which it passes through if it is not compressed.
func NewReader(source io.Reader) (contents io.ReadCloser, format string, err error) {
	buffered := bufio.NewReaderSize(source, 64<<10)
	head, _ := buffered.Peek(64)
	var reader io.Reader = buffered
	format = Format(head)
	switch format {
	case "gzip":
		reader, err = gzip.NewReader(buffered)
	case "lz4":
		reader = lz4.NewReader(buffered)
	case "xz":
		if err = checkDictionary(head); err == nil {
			reader, err = xz.ReaderConfig{DictCap: 1 << 16}.NewReader(buffered)
		}
	case "zstd":
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err == nil {
			return decoder.IOReadCloser(), format, nil
		}
	}
	if err != nil {
		return nil, format, fmt.Errorf("damaged %s data: %w", format, err)
	}
	return io.NopCloser(reader), format, nil
}

// checkDictionary is needed because the xz decoder allocates whatever a block asks for.
func checkDictionary(head []byte) error {
	const streamHeader, lzma2Filter, codeOfMaxWindow = 12, "\x21\x01", 30
	_, size, found := bytes.Cut(head[min(len(head), streamHeader):], []byte(lzma2Filter))
	if found && len(size) > 0 && size[0] > codeOfMaxWindow {
		return fmt.Errorf("its dictionary is larger than the limit of %d MB", maxWindow>>20)
	}
	return nil
}
