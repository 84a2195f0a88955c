package symbolize

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// Examine adds what a verdict needs to know of a crashed thread's inner C frames: which never return, and their source.
func (t *Table) Examine(ctx context.Context, thread *capture.Thread) {
	frames := thread.Stack.Frames
	modules := map[*report.Site]*native.Module{}
	neverReturns := false
	for i := range min(len(frames), capture.CrashFrames) {
		f := &frames[i]
		sites := t.Native(KeyOf(merge.Entry{Native: f}))
		if len(sites) == 0 || f.Module == nil || sites[0].Role != "" {
			neverReturns = false
			continue
		}
		symbol := cmp.Or(sites[0].Symbol, sites[0].Function)
		neverReturns = sites[0].NoReturn || t.process.Space.NeverReturns(frames[i:], symbol, neverReturns)
		sites[0].NoReturn = neverReturns
		for _, site := range sites {
			isOwnCode := site.Generated == nil && !known.IsRuntimeCode(site) && !known.IsGlue(site)
			if isOwnCode && site.Line > 0 {
				modules[site] = f.Module
			}
		}
	}
	t.addNativeSource(ctx, modules)
}

func (t *Table) addNativeSource(ctx context.Context, modules map[*report.Site]*native.Module) {
	wanted := map[string]int{}
	for site := range modules {
		wanted[site.File] = max(wanted[site.File], site.Line)
	}
	type source struct {
		lines   []string
		changed time.Time
	}
	files := readSources(ctx, t.process, wanted, func(file *os.File, last int) source {
		text, changed := readStart(file)
		return source{firstLines(text, last), changed}
	})
	for site, module := range modules {
		if file := files[site.File]; site.Line <= len(file.lines) {
			site.Source = shorten(file.lines[site.Line-1])
			site.SourceChanged = file.changed.After(module.Modified())
		}
	}
}
