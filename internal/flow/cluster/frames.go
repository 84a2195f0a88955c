package cluster

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"strings"
)

// A node's output is messages. Each is compressed, and cut into frames of one length and one line, which a launcher may
// prefix, mingle with others or cut in two. A frame has a message's id, its own number, their count, data and a checksum.
const (
	opening      = "~"
	closing      = "^"
	numberOffset = 4
	countOffset  = numberOffset + 3
	headerSize   = countOffset + 3
	dataSize     = 79
	frameSize    = headerSize + dataSize + 4
	lineLength   = len(opening) + frameSize*4/3 + len(closing)
	// maxMessage limits the size of an inflated message.
	maxMessage = 1 << 30
)

// writeMessage gives each line a write of its own, which a pipe keeps whole.
func writeMessage(w io.Writer, message []byte) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(message) // a Buffer cannot fail
	_ = packer.Close()
	var id [4]byte
	_, _ = rand.Read(id[:])
	count := (packed.Len() + dataSize - 1) / dataSize
	for number := range count {
		frame := make([]byte, headerSize+dataSize, frameSize)
		copy(frame, id[:])
		putThreeBytes(frame[numberOffset:], number)
		putThreeBytes(frame[countOffset:], count)
		copy(frame[headerSize:], packed.Next(dataSize))
		frame = binary.LittleEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
		if _, err := io.WriteString(w, opening+base64.RawURLEncoding.EncodeToString(frame)+closing+"\n"); err != nil {
			return err
		}
	}
	return nil
}

// An assembler puts messages together again.
type assembler struct {
	// partial has the data of each unfinished message, by its id and then by the frame's number.
	partial map[uint32]map[int][]byte
	// heads are the latest beginnings of frames that were cut, each perhaps with other text after it.
	heads []string
	// deliver gets each message, and what stood before its last frame on its line.
	deliver func(message []byte, prefix string)
}

// addLine reports whether the line had any part of a frame.
func (a *assembler) addLine(line string) (framed bool) {
	const mostHeads = 256
	prefix, _, _ := strings.Cut(line, opening)
	for at := 0; at < len(line); at++ {
		rest := line[at:]
		switch {
		case strings.HasPrefix(rest, closing):
			// A tail lacks at least the frame's first character.
			tailStart := max(at+2-lineLength, 0)
			if a.addTail(line[tailStart : at+1]) {
				framed = true
			}
		case !strings.HasPrefix(rest, opening):
		case len(rest) >= lineLength && a.addFrame(rest[:lineLength], prefix):
			framed = true
			at += lineLength - 1
		default:
			head := rest[:min(len(rest), lineLength-1)]
			a.heads = a.heads[max(len(a.heads)-mostHeads, 0):]
			a.heads = append(a.heads, head)
		}
	}
	return framed
}

// addTail tries the end of a frame with each head, at each place where the cut may have been.
// It goes on after a match, since the tail's last characters may also complete another frame.
func (a *assembler) addTail(tail string) (joined bool) {
	a.heads = slices.DeleteFunc(a.heads, func(head string) bool {
		for cut := len(head); cut >= max(lineLength-len(tail), 1); cut-- {
			missing := lineLength - cut
			if a.addFrame(head[:cut]+tail[len(tail)-missing:], "") {
				joined = true
				return cut > 2*headerSize // a shorter head may be the beginning of another frame too
			}
		}
		return false
	})
	return joined
}

func (a *assembler) addFrame(text, prefix string) bool {
	var frame [frameSize]byte
	_, err := base64.RawURLEncoding.Decode(frame[:], []byte(text[len(opening):lineLength-len(closing)]))
	if err != nil || !strings.HasSuffix(text, closing) {
		return false
	}
	checksum := binary.LittleEndian.Uint32(frame[headerSize+dataSize:])
	if crc32.ChecksumIEEE(frame[:headerSize+dataSize]) != checksum {
		return false
	}
	id := binary.LittleEndian.Uint32(frame[:])
	number := threeBytes(frame[numberOffset:])
	count := threeBytes(frame[countOffset:])
	if a.partial == nil {
		a.partial = map[uint32]map[int][]byte{}
	}
	if a.partial[id] == nil {
		a.partial[id] = map[int][]byte{}
	}
	parts := a.partial[id]
	parts[number] = frame[headerSize : headerSize+dataSize]
	if len(parts) == count {
		var packed []byte
		for i := range count {
			packed = append(packed, parts[i]...)
		}
		if message, err := inflate(packed); err == nil {
			delete(a.partial, id)
			a.deliver(message, prefix)
		}
	}
	return true
}

func threeBytes(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

func putThreeBytes(b []byte, value int) {
	b[0] = byte(value)
	b[1] = byte(value >> 8)
	b[2] = byte(value >> 16)
}

func inflate(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	reader.Multistream(false) // zeros fill the last frame
	return io.ReadAll(io.LimitReader(reader, maxMessage))
}
