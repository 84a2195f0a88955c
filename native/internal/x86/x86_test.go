package x86

import (
	"encoding/hex"
	"testing"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

func codeOf(body []byte) symbolic.Code {
	return func(addr uint64, size int) []byte {
		rest := body[min(addr, uint64(len(body))):]
		return rest[:min(size, len(rest))]
	}
}

func unhex(text string) []byte {
	body, _ := hex.DecodeString(text)
	return body
}

func TestExitAtEveryInstruction(t *testing.T) {
	for name, c := range map[string]struct {
		code string
		cfa  map[uint64]int64 // above rsp, by the offset of an instruction
	}{
		"perf trampoline":        {"4883ec08ffd14883c408c3", map[uint64]int64{0: 8, 4: 16, 6: 16, 10: 8}},
		"framed perf trampoline": {"554889e5ffd15dc3", map[uint64]int64{0: 8, 1: 16, 4: 16, 6: 16, 7: 8}},
		"PLT entry":              {"f30f1efaff2500100000", map[uint64]int64{0: 8, 4: 8}},
		"branch around a trap":   {"5385c074020f0b5bc3", map[uint64]int64{0: 8, 1: 16, 3: 16, 7: 16}},
	} {
		for pc, want := range c.cfa {
			exits := Exits(codeOf(unhex(c.code)), pc, false)
			if len(exits) != 1 || exits[0].CFA != (symbolic.Value{Known: true, Register: RSP, Offset: want}) {
				t.Errorf("%s at %d: %+v, want rsp+%d", name, pc, exits, want)
			}
		}
	}
}

func TestNoExitThroughTheNextFunction(t *testing.T) {
	// The call never returns. What follows it is: push %rbx; pop %rbx; ret
	if exits := Exits(codeOf(unhex("e800000000535bc3")), 5, true); len(exits) > 0 {
		t.Errorf("%+v", exits)
	}
}

func TestFramePointerHeight(t *testing.T) {
	for code, want := range map[string]int{
		"554889e541544883ec28e800000000": 0x30,
		"85ff7410554889e553e800000000":   8,  // after a quick exit
		"554889e54883e4e0e800000000":     -1, // aligns its stack
		"55534889e5e800000000":           -1, // rbp is only a pointer to a local
	} {
		if height, ok := FramePointerHeight(unhex(code)); ok != (want >= 0) || ok && int(height) != want {
			t.Errorf("%s: %d, %v", code, height, ok)
		}
	}
}

func TestFramesOfUncertainSize(t *testing.T) {
	for name, c := range map[string]struct {
		code             string
		least, alignment uint64
		resizes          bool
	}{
		"fixed":           {"554889e54881ec00010000e800000000", 0x100, 0, false},
		"aligned":         {"554889e5534883e4c04883ec40e800000000", 0x48, 64, false},
		"alloca":          {"554889e5534883ec084829c4e800000000", 0x10, 0, true},
		"constant alloca": {"554889e553e8000000004881ec00010000", 8, 0, true},
		"probed":          {"554889e54c8d9c240000ffff4881ec0010000048830c24004c39dc75ef4883ec20e800000000", 0x10020, 0, false},
	} {
		least, alignment := LeastHeight(unhex(c.code))
		if resizes := MayResizeFrame(unhex(c.code)); least != c.least || alignment != c.alignment || resizes != c.resizes {
			t.Errorf("%s: %#x, %d, %v", name, least, alignment, resizes)
		}
	}
}

func TestCallBefore(t *testing.T) {
	for code, want := range map[string]Call{
		"9090e810000000": {Target: 0x1010}, "9090909090ffd0": {Indirect: true}, "90909041ff5008": {Indirect: true},
		"90ff1500100000": {Indirect: true, Slot: 0x2000}, "ff942400010000": {Indirect: true}, "9090909090ffe0": {}, "9090909090c390": {},
	} {
		if got := CallBefore(unhex(code), 0x1000); got != want {
			t.Errorf("%s: %+v", code, got)
		}
	}
}

func TestDisassemble(t *testing.T) {
	const fault, stack = 0x100, 0x9000
	registers := func(number int) (uint64, bool) { return map[int]uint64{RDI: fault, RSP: stack}[number], true }
	for code, want := range map[string]string{
		"8b07": "read mov (%rdi),%eax", "8937": "write mov %esi,(%rdi)", "3907": "read cmp %eax,(%rdi)",
		"ff17": "read callq *(%rdi)", "f7f9": " idiv %ecx", "": " ",
	} {
		text, reads, writes := Disassemble(unhex(code), 0, fault, registers)
		access := ""
		if writes {
			access = "write"
		} else if reads {
			access = "read"
		}
		if access+" "+text != want {
			t.Errorf("%s: %s %s, want %s", code, access, text, want)
		}
	}
}

func FuzzCode(f *testing.F) {
	f.Add(unhex("554889e541544883ec28e8000000000f8401000000c9c3"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if exits := Exits(codeOf(body), 0, true); len(exits) > maxExits {
			t.Error(exits)
		}
		FramePointerHeight(body)
		LeastHeight(body)
		MayResizeFrame(body)
		CallBefore(body, 0)
		LongJumps(body, 0)
		FindDepartures(body, 0, false)
		DataReferences(body, 0)
		Kept(body, RDI)
		Constant(body, 0, RDI)
		UpToReturn(body)
		Returns(body)
		Disassemble(body, 0, 0, func(int) (uint64, bool) { return 0, true })
	})
}
