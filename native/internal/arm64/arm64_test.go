package arm64

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native/internal/symbolic"
)

const base = 0x10000

// assemble leaves the encodings to the real assembler.
func assemble(t *testing.T, source string) []byte {
	dir := t.TempDir()
	testbed.Check(t, os.WriteFile(dir+"/code.s", []byte(".arch armv8.3-a\n"+source+"\n"), 0o644))
	testbed.Run(t, "aarch64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x10000,-e,0", "-o", filepath.Join(dir, "code"), dir+"/code.s")
	file, err := elf.Open(dir + "/code")
	testbed.Check(t, err)
	defer func() { _ = file.Close() }()
	code, err := file.Section(".text").Data()
	testbed.Check(t, err)
	return code
}

func fetcher(code []byte) symbolic.Code {
	return func(addr uint64, _ int) []byte { return code[min(addr-base, uint64(len(code))):] }
}

func onStack(offset int64) symbolic.Value {
	return symbolic.Value{Known: true, Loaded: true, Register: SP, Offset: offset}
}

func TestExits(t *testing.T) {
	for source, want := range map[string]struct {
		size int64
		link symbolic.Value
	}{
		"add x0, x0, #1; ret": {0, symbolic.Original(LR)},
		"ldp d8, d9, [sp, #16]; ldp x29, x30, [sp], #48; autiasp; ret":           {48, onStack(8)},
		"cbz x0, 1f; bl .; brk #0; 1: ldr x30, [sp], #16; retaa":                 {16, onStack(0)},
		"mov x12, #5000; ldr x30, [sp, #24]; add sp, sp, x12; b 1f; 1: ret":      {5000, onStack(24)},
		"ldp x29, x30, [sp, #32]; ccmp x0, #1, #14, ne; add sp, sp, #64; br x16": {64, onStack(40)},
	} {
		if exits := Exits(fetcher(assemble(t, source)), base); len(exits) != 1 || exits[0].CFA != symbolic.Original(SP).Plus(want.size) || exits[0].Regs[LR] != want.link {
			t.Errorf("%s: %+v", source, exits)
		}
	}
	if exits := Exits(fetcher(assemble(t, "bl .; stp x29, x30, [sp, #-16]!; ldp x29, x30, [sp], #16; ret")), base); len(exits) > 0 {
		t.Error("the function after a call that never returns was taken for this one's end")
	}
}

func TestPrologue(t *testing.T) {
	code := assemble(t, "cbz x0, .; paciasp; sub sp, sp, #96; stp x29, x30, [sp, #32]; add x29, sp, #32; mov x19, x1; bl .; sub sp, sp, x3")
	state := Prologue(code)
	if height, _ := FramePointerHeight(code); height != 32 || state.Find(LR, 0, SP) != onStack(-56) || state.Find(1, CalleeSaved, SP) != symbolic.Original(19) {
		t.Errorf("height %d, %+v", height, state)
	}
	if !MayResizeFrame(code) || MayResizeFrame(code[:len(code)-Size]) {
		t.Error("alloca is misjudged")
	}
}

func TestReferences(t *testing.T) {
	// This is how the compiler reaches one of several static variables.
	if got := DataReferences(assemble(t, "adrp x0, . + 0x2000; add x0, x0, #0x100; ldr x0, [x0, #24]; ret"), base); !slices.Equal(got, []uint64{0x12118, 0x12100}) {
		t.Errorf("%x", got)
	}
	if got := FindDepartures(assemble(t, "adrp x16, . + 0x1000; ldr x17, [x16, #8]; add x16, x16, #8; br x17; b . + 64"), base, true); !slices.Equal(got.Slots, []uint64{0x11008}) || got.Unknown || got.Targets != nil {
		t.Errorf("%+v", got)
	}
}

func FuzzCode(f *testing.F) {
	f.Add([]byte("\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"))
	f.Fuzz(func(t *testing.T, code []byte) {
		FramePointerHeight(code)
		MayResizeFrame(code)
		FindDepartures(code, base, len(code)%8 == 0)
		DataReferences(code, base)
		Argument(code, base, 0)
		Straight(code, base)
		Returns(code)
		Disassemble(code)
		if exits := Exits(fetcher(code), base); len(exits) > maxExits {
			t.Error(len(exits))
		}
	})
}
