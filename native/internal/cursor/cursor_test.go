package cursor

import (
	"bytes"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/leb128"
	"pgregory.net/rapid"
)

func TestLEB128RoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		signed := rapid.Int64().Draw(t, "signed")
		unsigned := rapid.Uint64().Draw(t, "unsigned")
		var encoded bytes.Buffer
		leb128.EncodeSigned(&encoded, signed)
		leb128.EncodeUnsigned(&encoded, unsigned)
		c := At(encoded.Bytes(), 0)
		if c.SLEB() != signed || c.ULEB() != unsigned || c.More() || c.Err() != nil {
			t.Fatal("misread", encoded.Bytes())
		}
		c.U8()
		if c.Err() == nil {
			t.Fatal("read past the end")
		}
	})
}
