// Package record decides when to sample which processes, and when to stop.
package record

import (
	"fmt"
	"os"
	"path"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/internal/profile"
	"github.com/pystackx/pystackx/internal/redact"
	"github.com/pystackx/pystackx/internal/sample"
	"github.com/pystackx/pystackx/internal/symbolize"
	"github.com/pystackx/pystackx/internal/view"
	"github.com/pystackx/pystackx/internal/work"
	"github.com/pystackx/pystackx/native/live"
)

// longestWait is how soon a signal, or the end of the target, is noticed at a low rate.
const longestWait = 50 * time.Millisecond

// Options say how to sample.
type Options struct {
	sample.Config
	Rate     int
	Duration time.Duration // 0 for until the target ends
	// Tree follows all descendants. Perf has the kernel take the samples.
	Tree, Perf bool
	// Signals end the recording, but for SIGTSTP, which suspends it between two samples.
	Signals <-chan os.Signal
	// Warn is told at once of any disturbance to the target.
	Warn     func(string)
	Progress func(elapsed time.Duration, tally profile.Tally)
}

// A Result is a finished recording.
type Result struct {
	*profile.Profile
	Warnings []string
	// Signal is the one that ended it, if one did.
	Signal os.Signal
}

// A source gives the samples.
type source interface {
	// start is called once the first process is open.
	start() error
	// next takes the samples that are due, and waits no longer than longestWait for them.
	next()
	// finish says what rate was achieved.
	finish(elapsed time.Duration) string
}

// A Recorder is one recording, ready to begin.
type Recorder struct {
	Options
	family
	source source
}

// New fails if the kernel refuses the source, which is best known before a command is started.
func New(options Options) (r *Recorder, err error) {
	options.ByProcess = options.Tree
	r = &Recorder{Options: options, family: family{sampling: options.Config, into: profile.NewRecording(),
		members: map[int]*member{}}}
	if r.source = (&ticker{Recorder: r}); options.Perf {
		r.source, err = newPerfSource(r)
	}
	return r, err
}

func (r *Recorder) period() time.Duration { return time.Second / time.Duration(r.Rate) }

// Record samples a process until it ends, the time is up or a signal comes. command is for
// one that was just started: it has no arguments to read yet, and may end before it is seen.
func (r *Recorder) Record(pid int, command []string) (result Result, err error) {
	about := profile.About{Clock: "cpu", Period: r.period()}
	if r.GIL {
		about.Clock = "gil"
	} else if r.Idle {
		about.Clock = "wall"
	}
	// A small heap is soon used again, where a fresh page would fault while a thread is stopped.
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	r.root = pid
	if r.Tree {
		r.sampling.Memo = &work.Memo{}
		defer r.sampling.Memo.Close()
	}
	live.Repeat(func(open func(int) (*live.Process, error)) bool {
		if r.open = open; about.Start.IsZero() {
			about.Title, err = r.begin(command)
			about.Start = time.Now()
			return err == nil
		}
		r.source.next()
		for _, warning := range r.takeDisturbances() {
			r.Warn(warning)
		}
		about.Duration = time.Since(about.Start)
		r.Progress(about.Duration, r.into.Tally)
		result.Signal = r.takeSignal()
		return result.Signal == nil && (r.Duration == 0 || about.Duration < r.Duration) && r.rootLives()
	})
	if err != nil && (command == nil || procfs.Alive(pid)) {
		return result, err
	}
	rate := r.source.finish(about.Duration)
	r.closeAll()
	if r.into.Samples == 0 {
		r.warn("the profile is empty: " + r.whyEmpty(about.Duration))
	}
	about.Summary = summarise(r.into.Tally, about.Duration, rate)
	result.Profile, result.Warnings = r.into.Finish(about, r.Detail == symbolize.Everything), r.warnings
	return result, nil
}

func (r *Recorder) begin(command []string) (title string, err error) {
	target, err := r.open(r.root)
	if err != nil {
		return "", err
	}
	defer target.Close()
	if command == nil {
		command = target.Process().Command
	}
	words := redact.Command(command)
	if len(words) > 0 {
		words[0] = path.Base(words[0])
	}
	r.sampler(r.root)
	return view.Escape(fmt.Sprintf("%.200s", strings.Join(words, " "))), r.source.start()
}

func (r *Recorder) whyEmpty(elapsed time.Duration) string {
	const fewPeriods = 3
	switch {
	case !r.everOpened && r.openError != nil && procfs.Alive(r.root):
		return r.openError.Error()
	case r.into.Lost > 0:
		return "no thread could be read"
	case elapsed < fewPeriods*r.period() || !r.everOpened:
		return "the recording ended before a sample could be taken; a higher --rate may help"
	case r.GIL:
		return "no thread was seen holding the GIL; --idle, in place of --gil, shows what they wait for"
	case r.Perf:
		return "no thread was seen running; --idle, in place of --perf, counts sleeping threads too"
	case !r.Idle:
		return "no thread was seen running; --idle counts sleeping threads too, and --tree the children"
	}
	return "no thread was seen"
}

func (r *Recorder) takeSignal() os.Signal {
	select {
	case signal := <-r.Signals:
		if signal != syscall.SIGTSTP {
			return signal
		}
		// Sent to this thread, it takes effect before another sample can begin.
		_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGSTOP)
	default:
	}
	return nil
}

func summarise(tally profile.Tally, elapsed time.Duration, rate string) string {
	return fmt.Sprintf("%d samples in %.1f s, at %s; %d lost, %d cut short, %d with Python frames unknown",
		tally.Samples, elapsed.Seconds(), rate, tally.Lost, tally.Cut, tally.Unknown)
}
