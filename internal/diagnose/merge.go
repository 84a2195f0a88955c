package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/pystackx/pystackx/report"
)

// Merge makes one report of many, and works the findings out again. Of two readings of one process it keeps the later.
func Merge(reports []*report.Report) *report.Report {
	merged := report.New()
	merged.Merged = true
	type identity struct {
		processID
		started time.Time
	}
	index := map[identity]int{}
	sources := map[*report.Process]*report.Report{}
	repeated := 0
	for n, r := range reports {
		merged.Warnings = append(merged.Warnings, r.Warnings...)
		if n == 0 || r.WatchSeconds < merged.WatchSeconds {
			merged.WatchSeconds = r.WatchSeconds
		}
		for _, p := range r.All() {
			id := identity{processID{p.Host, p.PID}, p.StartTime.Round(time.Second)}
			at, seen := index[id]
			switch sources[p] = r; {
			case !seen || p.Core != "":
				index[id] = len(merged.Processes)
				merged.Processes = append(merged.Processes, p)
			case p.Time.After(merged.Processes[at].Time):
				merged.Processes[at] = p
				repeated = repeated + 1
			default:
				repeated++
			}
		}
	}
	if repeated > 0 {
		merged.Warnings = append(merged.Warnings, fmt.Sprintf("%d readings are left out, as their processes were read again later", repeated))
	}
	// A time-out counts as evidence only if all had one.
	if len(reports) > 0 && !slices.ContainsFunc(reports, func(r *report.Report) bool { return r.Hang == nil }) {
		merged.Hang = &report.Hang{Reason: reports[0].Hang.Reason, Seconds: reports[0].Hang.Seconds}
	}
	merged.Findings = mergeFindings(merged, sources)
	if merged.Hang != nil {
		Hang(merged, Rules{})
	}
	return merged
}

// mergeFindings cannot take a second reading. So a cycle counts only if it was confirmed where it was read, or if its
// threads had not just been running. It also keeps the findings of reports that were saved without their evidence.
func mergeFindings(merged *report.Report, sources map[*report.Process]*report.Report) []*report.Finding {
	const settled = 0.02 // seconds
	type threadID struct {
		host string
		tid  int
	}
	hostOf := func(f *report.Finding) string { return slices.Concat(f.Hosts, []string{""})[0] }
	keyOf := func(f *report.Finding, host string) string { return fmt.Sprint(f.Kind, host, f.TIDs, f.Tasks) }
	earlier := map[string]*report.Finding{}
	restless := map[threadID]bool{}
	used := map[*report.Report]bool{}
	var unproven []*report.Finding
	for _, p := range merged.Processes {
		for _, t := range p.Threads {
			restless[threadID{p.Host, t.TID}] = t.AsleepSeconds < settled && t.GIL != report.Waiting && p.Core == ""
		}
		if source := sources[p]; !used[source] {
			used[source] = true
			for _, f := range source.Findings {
				earlier[keyOf(f, p.Host)] = f
				if len(p.Modules) == 0 {
					f.Hosts, unproven = []string{p.Host}, append(unproven, f)
				}
			}
		}
	}
	findings, _ := Findings(merged)
	findings = slices.DeleteFunc(findings, func(f *report.Finding) bool {
		if same := earlier[keyOf(f, hostOf(f))]; same != nil {
			f.Confirmed = same.Confirmed
			delete(earlier, keyOf(f, hostOf(f)))
			return false
		}
		return (f.Kind == report.Deadlock || f.Kind == report.OrphanedLock) &&
			(len(f.TIDs) == 0 || slices.ContainsFunc(f.TIDs, func(tid int) bool { return restless[threadID{hostOf(f), tid}] }))
	})
	return append(findings, slices.DeleteFunc(unproven, func(f *report.Finding) bool { return earlier[keyOf(f, hostOf(f))] == nil })...)
}
