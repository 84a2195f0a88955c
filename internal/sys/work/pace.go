package work

import "time"

// A Pace spaces out a recurring chore, so that it takes little of the time however large the target is.
type Pace struct {
	// Least is the shortest pause between two turns. Ratio is how many times as long as the last turn a pause is.
	Least time.Duration
	Ratio int
	next  time.Time
}

// Do runs the chore if it is due, and reports whether it was.
func (p *Pace) Do(chore func()) bool {
	started := time.Now()
	if started.Before(p.next) {
		return false
	}
	chore()
	ended := time.Now()
	p.next = ended.Add(max(p.Least, time.Duration(p.Ratio)*ended.Sub(started)))
	return true
}
