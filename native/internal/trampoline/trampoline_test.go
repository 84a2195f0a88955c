package trampoline

import (
	"encoding/binary"
	"testing"

	"github.com/pystackx/pystackx/native"
)

// flatMemory begins at address 0.
type flatMemory []byte

func (m flatMemory) Read(addr native.Addr, p []byte) error {
	if uint64(addr) > uint64(len(m)) || copy(p, m[addr:]) < len(p) {
		return native.UnreadableError{Addr: addr}
	}
	return nil
}

func TestThreadIsShownInItsOwnCall(t *testing.T) {
	const codeAt, frameAt = 0x100, 0x200
	for arch, write := range map[native.Arch]int{native.AMD64: 1, native.ARM64: 64} {
		own := Frame{Done: 5, Args: [6]uint64{3, 0x7000, 100}, PC: 0x4000, SP: 0x9000, Number: int64(write)}
		code, step := Code(arch)
		memory := make(flatMemory, 0x400)
		copy(memory[codeAt:], code)
		if _, err := binary.Encode(memory[frameAt:], binary.LittleEndian, own); err != nil {
			t.Fatal(err)
		}
		for instruction := -1; instruction <= 4; instruction++ {
			pc := native.Addr(codeAt + instruction*step)
			shown := Outside(arch, memory, arch.ThreadInSyscall(write, [6]uint64{3, 0x7005, 95}, frameAt, pc))
			sp, _ := arch.SP(&shown.Regs)
			isOwn := sp == own.SP && shown.Syscall.Args == own.Args && shown.Syscall.Name == "write"
			if atTheCall := 0 <= instruction && instruction <= 3; isOwn != atTheCall {
				t.Errorf("machine %d, instruction %d: sp is %v in %+v", arch, instruction, sp, shown.Syscall)
			}
		}
	}
}

func FuzzPlace(f *testing.F) {
	header := make([]byte, 0x200)
	copy(header, "\x7fELF")
	header[0x28] = 0x80
	f.Add(header)
	f.Fuzz(func(t *testing.T, vdso []byte) {
		code, _ := Code(native.AMD64)
		at, err := Place(native.AMD64, flatMemory(vdso), 0)
		for i := 0; err == nil && i < len(code); i++ {
			if present := vdso[int(at)+i]; present != 0 && present != code[i] {
				t.Fatalf("the code would overwrite byte %d of the vDSO", int(at)+i)
			}
		}
	})
}
