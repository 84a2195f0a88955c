package record

import (
	"fmt"
	"time"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native/perf"
)

// A perfSource has the kernel take the samples.
type perfSource struct {
	*Recorder
	events *perf.Events
	swept  time.Time
}

func newPerfSource(r *Recorder) (source, error) {
	events, err := perf.Open(r.period())
	return &perfSource{Recorder: r, events: events}, err
}

// start lists the threads before it follows any. One that had already inherited the events would be counted twice.
func (p *perfSource) start() error {
	pids := []int{p.root}
	if p.Tree {
		pids, _ = procfs.Family(pids, maxMembers)
	}
	threads := map[int][]int{}
	for _, pid := range pids {
		threads[pid] = procfs.Threads(pid)
	}
	for _, pid := range pids {
		for _, tid := range threads[pid] {
			if err := p.events.Follow(tid); err != nil && pid == p.root {
				return err
			} else if err != nil {
				p.warn(fmt.Sprintf("process %d: %v", pid, err))
				break
			}
		}
	}
	if p.events.UserOnly {
		p.warn("time in system calls is not sampled, as kernel.perf_event_paranoid is above 1")
	}
	return nil
}

func (p *perfSource) next() {
	p.events.Read(longestWait, func(sample *perf.Sample) {
		if sample.PID != p.root && !p.Tree {
			return
		}
		if sampler := p.sampler(sample.PID); sampler != nil {
			// The samples of a busy thread come a period apart, but are read as soon as can be.
			now, recently := time.Since(p.about.Start), 3*p.period()
			p.into.SetTime(now, now-recently, p.period())
			sampler.Add(sample, recently)
		} else {
			p.into.Lost++
		}
	})
	p.into.Lost, p.events.Lost = p.into.Lost+p.events.Lost, 0
	if time.Since(p.swept) > slowTry {
		p.dropExited()
		p.swept = time.Now()
	}
}

func (p *perfSource) finish(elapsed time.Duration) string {
	p.events.Close()
	p.into.Lost += p.events.Lost
	return fmt.Sprintf("%.1f Hz (%d for each busy thread)", float64(p.into.Samples)/max(elapsed, p.period()).Seconds(), p.Rate)
}
