package native_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed/fake"
	"github.com/pystackx/pystackx/native"
)

// describe names each frame by the call that was built there, and how it was found.
func describe(stack native.Stack, built []fake.Call) string {
	var rows []string
	for _, f := range stack.Frames {
		name := fmt.Sprintf("wrong(%v %v-%v)", f.PC, f.SP, f.CFA)
		for _, call := range built {
			fits := func(got, want native.Addr) bool { return got == want || got == 0 }
			if fits(f.PC, call.PC) && fits(f.SP, call.SP) && fits(f.CFA, call.CFA) {
				name = call.Function
			}
		}
		if f.Gap {
			rows = append(rows, "gap")
		}
		rows = append(rows, name+":"+f.Method.String())
	}
	if !stack.Complete {
		rows = append(rows, "incomplete")
	}
	if stack.WantsRegisters {
		rows = append(rows, "wants-registers")
	}
	return strings.Join(rows, " ")
}

func TestEachMethodOfUnwinding(t *testing.T) {
	code := fake.Assemble(t)
	smash := func(frames ...int) func(*fake.Stack) {
		return func(s *fake.Stack) {
			for _, i := range frames {
				s.Put(s.Calls[i].CFA-8, uint64(0x4141414141414141))
			}
		}
	}
	for _, c := range []struct {
		name, calls string // outermost first
		asleep      bool
		damage      func(*fake.Stack)
		want        string // innermost first
	}{
		{name: "call frame information", calls: "plain plain", want: "plain:registers plain:cfi first:cfi"},
		{name: "an epilogue", calls: "plain bare plain", want: "plain:registers bare:cfi plain:code first:cfi"},
		{
			name: "a frame pointer", calls: "plain chained plain",
			want: "plain:registers chained:cfi plain:frame-pointer first:cfi",
		},
		{name: "a scan", calls: "plain opaque plain", want: "plain:registers opaque:cfi gap plain:scan first:cfi"},
		{
			name: "an anchor", calls: "plain eval opaque plain",
			want: "plain:registers opaque:cfi gap eval:anchor plain:cfi first:cfi",
		},
		{
			name: "an anchor whose frame has lost its address", calls: "plain eval plain", damage: smash(0),
			want: "plain:registers gap eval:anchor plain:anchor first:cfi",
		},
		{name: "alloca", calls: "plain allocates plain", want: "plain:registers allocates:cfi plain:cfi first:cfi"},
		{
			name: "alloca, with no frame pointer given", calls: "plain allocates plain", asleep: true,
			want: "plain:registers allocates:cfi plain:scan first:cfi",
		},
		{
			name: "alloca over a call that has returned", calls: "plain allocates plain", asleep: true,
			damage: func(s *fake.Stack) {
				// eval ended where allocates does now, and had called something.
				s.Put(s.Calls[1].CFA-64-8, code.Function("eval_return").Start)
			},
			want: "plain:registers allocates:cfi gap plain:scan first:cfi wants-registers",
		},
		{name: "a frame smaller than its prologue", calls: "plain shrinks plain", want: "plain:registers shrinks:cfi plain:cfi first:cfi"},
		{name: "nothing left", calls: "plain plain", damage: smash(0, 1), want: "plain:registers incomplete"},
	} {
		t.Run(c.name, func(t *testing.T) {
			built := code.NewStack().Call(strings.Fields(c.calls)...)
			var anchors native.Anchors
			for _, call := range built.Calls {
				if call.Function == "eval" {
					anchors.Addrs = append(anchors.Addrs, call.SP+16)
					anchors.Function = native.Ranges{code.Function("eval")}
				}
			}
			if c.damage != nil {
				c.damage(built)
			}
			thread := built.Stopped(native.Running)
			if c.asleep {
				thread = built.Sleeping()
			}
			space, _ := native.NewSpace(built)
			if got := describe(native.NewUnwinder(space).Unwind(thread.Regs, built, anchors, nil), built.Calls); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestArgumentOfAnyIndex(t *testing.T) {
	built := fake.Assemble(t).NewStack().Call("plain", "plain", "plain")
	space, _ := native.NewSpace(built)
	thread := built.Stopped(native.Running)
	frames := native.NewUnwinder(space).Unwind(thread.Regs, built, native.Anchors{KeepInnermost: 4}, nil).Frames
	for at := -1; at <= len(frames); at++ {
		for index := -1; index < 40; index++ {
			if value, found := space.Argument(frames, at, index); found {
				t.Errorf("frame %d keeps no argument, yet number %d is %v", at, index, value)
			}
		}
	}
}
