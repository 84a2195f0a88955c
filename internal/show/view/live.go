package view

import (
	"cmp"

	"github.com/pystackx/pystackx/internal/party"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// An Activity is a thread, or the tasks that are suspended in one place, as a row of a live view.
type Activity struct {
	// Party is the thread, or the first of the tasks.
	Party party.Party
	// Title heads the stack, once the row is opened.
	Title, Who, Doing string
	Where             Line
	// Waited is in seconds, and 0 if it is not known.
	Waited float64
}

// Activities has the threads first.
func Activities(processes []*report.Process) (activities []Activity) {
	sites := siteCache{}
	activityOf := func(p party.Party) Activity {
		alone := Group{p}
		return Activity{Party: p, Doing: alone.doing(), Where: sites.lineOf(p.Frames()), Waited: alone.longestWait()}
	}
	for _, g := range eachAlone(party.Threads(processes...)) {
		activity := activityOf(g[0])
		activity.Title = g.Title() + "  " + words.Join("  ", g.States()...)
		activity.Who = words.Escape(g[0].Name())
		activities = append(activities, activity)
	}
	for _, g := range GroupTasks(processes, false) {
		activity := activityOf(g.Group[0])
		activity.Title = words.Join("  ", g.Title, g.Waits, g.Awaits)
		activity.Who = g.Title
		activity.Doing = cmp.Or(g.Awaits, activity.Doing)
		activities = append(activities, activity)
	}
	return activities
}
