package top

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// maxFunctions keeps the memory flat. Past it, those with the least time are forgotten.
const maxFunctions = 4096

// totals is all that has been seen.
type totals struct {
	// cpu and wall are by function. Under --gil, wall is the time with the GIL.
	cpu, wall map[profile.Function]*times
	merged    *profile.Profile
	// lacksStacks is set once merged has had no room.
	lacksStacks bool
	tally       profile.Tally
	turns       int

	// These are of the last interval, as shares of one thread's time. gil and running are by thread id.
	gil, running map[int]float64
	busy         float64
	report       *report.Report
	activities   []view.Activity
}

// times has a function's shares of one thread's time in the last interval, and its seconds in all.
type times struct {
	ownNow, totalNow, own, total float64
	example                      *profile.Example
}

func (t *totals) add(u update, style profile.Style) {
	if t.merged == nil {
		about := u.About
		about.Duration = 0
		t.merged = profile.New(about, style)
		t.cpu = map[profile.Function]*times{}
		t.wall = map[profile.Function]*times{}
	}
	// As a process ends it does nothing typical, so the picture before that stays.
	isNews := !u.Last || t.turns == 0
	t.lacksStacks = !t.merged.Merge(u.Profile) || t.lacksStacks
	t.tally.Samples = t.tally.Samples + u.Samples
	t.tally.Lost = t.tally.Lost + u.Lost
	t.turns = t.turns + u.Turns
	addShares(t.wall, u.Shares(), u, isNews)
	if busy := addShares(t.cpu, u.OnCPU().Shares(), u, isNews); isNews {
		t.busy = busy
		t.gil = map[int]float64{}
		for tid, turns := range u.Holds {
			t.gil[tid] = float64(turns) / float64(u.Turns)
		}
	}
	if u.report != nil {
		t.running, t.report, t.activities = processorShares(t.report, u.report), u.report, view.Activities(u.report.Processes)
	}
}

// addShares returns the sum of the own shares.
func addShares(functions map[profile.Function]*times, shares []profile.Share, u update, isNews bool) (sum float64) {
	for _, f := range functions {
		if isNews {
			f.ownNow = 0
			f.totalNow = 0
		}
	}
	for _, s := range shares {
		f := cmp.Or(functions[s.Function], &times{})
		own := float64(s.Own) / float64(u.Turns)
		total := float64(s.Total) / float64(u.Turns)
		f.own, f.total, sum = f.own+own*u.Duration.Seconds(), f.total+total*u.Duration.Seconds(), sum+own
		functions[s.Function] = f
		if isNews {
			f.ownNow = own
			f.totalNow = total
		}
		f.example = cmp.Or(s.Example, f.example)
	}
	if len(functions) > maxFunctions {
		leastFirst := slices.SortedFunc(maps.Keys(functions), func(a, b profile.Function) int {
			return cmp.Or(cmp.Compare(functions[a].totalNow, functions[b].totalNow), cmp.Compare(functions[a].total, functions[b].total))
		})
		for _, name := range leastFirst[:len(functions)-maxFunctions*3/4] {
			delete(functions, name)
		}
	}
	return sum
}

// processorShares is by the kernel's own count, as a sample cannot tell running from waiting for a processor.
func processorShares(before, now *report.Report) map[int]float64 {
	type spent struct {
		seconds float64
		at      time.Time
	}
	shares := map[int]float64{}
	earlier := map[int]spent{}
	for _, r := range []*report.Report{before, now} {
		for i := 0; r != nil && i < len(r.Processes); i++ {
			for _, thread := range r.Processes[i].Threads {
				at := r.Processes[i].Time
				if then, seen := earlier[thread.TID]; seen && at.After(then.at) {
					shares[thread.TID] = min(max(thread.CPUSeconds-then.seconds, 0)/at.Sub(then.at).Seconds(), 1)
				}
				earlier[thread.TID] = spent{thread.CPUSeconds, at}
			}
		}
	}
	return shares
}

func (t *totals) profile(onCPU bool) *profile.Profile {
	p := new(*t.merged)
	if onCPU {
		p = p.OnCPU()
	}
	p.Period = p.Duration / time.Duration(t.turns)
	p.Summary = fmt.Sprintf("%.1f s of a live view, at %.1f Hz; %d samples lost", p.Duration.Seconds(), t.rate(), t.tally.Lost)
	if t.lacksStacks {
		p.Summary += "; there were too many distinct stacks, so some later ones are cut short"
	}
	return p
}

func (t *totals) rate() float64 { return float64(t.turns) / t.merged.Duration.Seconds() }
