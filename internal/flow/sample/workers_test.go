package sample

import (
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/native"
)

func TestWhomAWorkerWorksFor(t *testing.T) {
	blas := &native.Module{}
	codec := &native.Module{}
	multiply := &profile.Call{}
	solve := &profile.Call{}
	in := func(call *profile.Call, library *native.Module) *thread {
		return &thread{reading: reading{calls: []*profile.Call{call, {}}, python: 1, libraries: []*native.Module{library}}}
	}
	for name, each := range map[string]struct {
		callers []*thread
		want    int
	}{
		"nobody":                       {nil, -1},
		"one caller":                   {[]*thread{in(multiply, blas)}, 0},
		"a caller of another library":  {[]*thread{in(multiply, codec)}, -1},
		"one caller of each":           {[]*thread{in(solve, codec), in(multiply, blas)}, 1},
		"two callers at one place":     {[]*thread{in(multiply, blas), in(multiply, blas)}, 1},
		"two callers, at other places": {[]*thread{in(multiply, blas), in(solve, blas)}, -1},
	} {
		if got := slices.Index(each.callers, callerOf(in(nil, blas), each.callers)); got != each.want {
			t.Errorf("%s: %d, want %d", name, got, each.want)
		}
	}
}
