package cpython

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/native"
)

func TestTasksThatAreLeftOutAreOwnedUpTo(t *testing.T) {
	for _, c := range []struct {
		name                string
		tasks, frames, kept int
		unsure, problem     string
	}{
		{"at the limit", 3, 1, 3, "", "<nil>"},
		{"too many", 5, 1, 3, "", "2 tasks were not read"},
		{"too deep", 3, 6, 2, "", "1 tasks were not read"},
		{"finished", 2, 0, 0, "", "<nil>"},
		{"damaged", 2, 0, 0, "damaged", "none of their frames could be read"},
	} {
		w := (&Runtime{}).newTaskWalker(native.NewSnapshot(wrapping{0}, 1), nil)
		w.tasksLeft = 3
		w.framesLeft = 10
		frames := func(native.Addr) { w.chain.Frames = make([]Frame, c.frames) }
		whole := func(addr native.Addr) Task {
			frames(addr)
			return Task{Unsure: c.unsure}
		}
		tasks := w.readAll(make([]native.Addr, c.tasks), taskFamily{frames, whole})
		if len(tasks) != c.kept || !strings.Contains(fmt.Sprint(w.problem()), c.problem) {
			t.Errorf("%s: %d tasks; %v", c.name, len(tasks), w.problem())
		}
	}
}

func TestLeadingFigures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var powers powersOfTen
	for range 300 {
		number := new(big.Int).Exp(big.NewInt(2+random.Int64N(10)), big.NewInt(random.Int64N(3000)), nil)
		number.Sub(number, big.NewInt(random.Int64N(2))).Mul(number, big.NewInt(1-2*random.Int64N(2)))
		whole := number.String()
		wanted := random.IntN(400)
		text, omitted := powers.leadingFigures(number, wanted)
		if !strings.HasPrefix(whole, text) || len(text)+omitted != len(whole) || omitted > 0 && len(text) <= wanted {
			t.Fatalf("%d of %s: %s and %d more", wanted, whole, text, omitted)
		}
	}
}
