package native

import (
	"strings"

	"github.com/pystackx/pystackx/native/internal/cfi"
	"github.com/pystackx/pystackx/native/internal/symbolic"
	"github.com/pystackx/pystackx/native/internal/x86"
)

// The file names avoid "_amd64": a core of one architecture opens on another.

type amd64 struct{}

var amd64Registers = [...]string{
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip",
}

func (amd64) abi() abi {
	return abi{
		pc: x86.RIP, sp: x86.RSP, fp: x86.RBP, calleeSaved: x86.CalleeSaved, arguments: 6, redZone: 128,
		names: amd64Registers[:], firstVector: 17, vectors: 16, vectorsAt: 160,
	}
}

func (amd64) callBefore(code Memory, returnAddress Addr) call {
	before := make([]byte, 7)
	if code.Read(returnAddress.Add(-len(before)), before) != nil {
		// The call may stand at the very start of a mapping.
		inPage := int(returnAddress % pageSize)
		crossesPage := inPage > 0 && inPage < len(before)
		if !crossesPage || code.Read(returnAddress.Add(-inPage), before[len(before)-inPage:]) != nil {
			return call{}
		}
	}
	found := x86.CallBefore(before, uint64(returnAddress))
	return call{readable: true, target: Addr(found.Target), indirect: found.Indirect, slot: Addr(found.Slot)}
}

func (a amd64) shapeRules(code Memory, pc Addr, interrupted bool) []rules {
	fetch := fetcher(code)
	if x86.IsSigreturn(fetch, uint64(pc)) {
		return []rules{a.sigreturnRules()}
	}
	var all []rules
	for _, exit := range x86.Exits(fetch, uint64(pc), !interrupted) {
		r := rulesFromExit(&exit, x86.CalleeSaved)
		r.returnAddress = a.entryRules().returnAddress
		all = append(all, r)
	}
	return all
}

func (amd64) exitsThread(code []byte) bool {
	return strings.HasPrefix(string(code), "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05") // mov %eax,%edi; xor %eax,%eax; mov $60,%al; syscall
}

func (amd64) afterPrologue(code []byte) symbolic.State { return x86.Prologue(code) }

func (amd64) entryRules() rules {
	return rules{
		cfa:           cfi.Rule{Kind: cfi.InRegister, Register: x86.RSP, Offset: 8},
		returnAddress: cfi.Rule{Kind: cfi.AtOffset, Offset: -8},
	}
}

func (a amd64) framePointerRules() rules {
	r := a.entryRules()
	r.cfa = cfi.Rule{Kind: cfi.InRegister, Register: x86.RBP, Offset: 16}
	r.saved = []registerRule{{x86.RBP, cfi.Rule{Kind: cfi.AtOffset, Offset: -16}}}
	r.losesOthers = true
	return r
}

// sigreturnRules read the ucontext_t that sp points at when a handler returns.
func (amd64) sigreturnRules() rules {
	const generalRegisters = 40 // offsetof(ucontext_t, uc_mcontext.gregs)
	r := rules{signal: true}
	for slot, number := range []int{
		x86.R8, x86.R9, x86.R10, x86.R11, x86.R12, x86.R13, x86.R14, x86.R15,
		x86.RDI, x86.RSI, x86.RBP, x86.RBX, x86.RDX, x86.RAX, x86.RCX, x86.RSP, x86.RIP,
	} {
		rule := cfi.Rule{Kind: cfi.AtRegister, Register: x86.RSP, Offset: int64(generalRegisters + slot*wordSize)}
		switch number {
		case x86.RSP:
			r.cfa = rule
		case x86.RIP:
			r.returnAddress = rule
		default:
			r.saved = append(r.saved, registerRule{number, rule})
		}
	}
	return r
}

func (amd64) framePointerHeight(prologue []byte) (uint64, bool) {
	return x86.FramePointerHeight(prologue)
}

func (amd64) leastHeight(prologue []byte) (least, alignment uint64) {
	return x86.LeastHeight(prologue)
}

func (amd64) mayResizeFrame(body []byte) bool { return x86.MayResizeFrame(body) }

func (amd64) longJumps(body []byte, at Addr) []Addr { return toAddrs(x86.LongJumps(body, uint64(at))) }

func (amd64) dataReferences(body []byte, at Addr) []Addr {
	return toAddrs(x86.DataReferences(body, uint64(at)))
}

func (amd64) departures(body []byte, at Addr, stub bool) symbolic.Departures {
	return x86.FindDepartures(body, uint64(at), stub)
}
