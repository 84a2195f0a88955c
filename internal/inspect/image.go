package inspect

import (
	"fmt"
	"slices"
	"time"

	"github.com/pystackx/pystackx/native"
)

const (
	// A search for an interpreter that has not appeared is repeated ever less often, between these.
	soonestSearch, latestSearch = 2 * time.Millisecond, 2 * time.Second
	// reloadInterval bounds the re-reading of mappings for a stack that stays damaged.
	reloadInterval = 250 * time.Millisecond
)

// An image keeps what is known of a program true while that runs on.
type image struct {
	*capturer
	// The kernel gives each program random bytes as it starts, so exec changes them.
	randomAt native.Addr
	random   [16]byte
	// headers tell a library from another that has been loaded in its place.
	headers map[*native.Module]*[1024]byte

	reloaded, searched time.Time
	searchInterval     time.Duration
}

// A Program is a target that goes on running.
type Program interface {
	native.Target
	RandomBytes() native.Addr
}

func newImage(target Program, options Options) (*image, error) {
	in := &inspection{Options: options, target: target, info: target.Process(), idleProcessors: 1, python: &python{}}
	im := &image{randomAt: target.RandomBytes(), headers: map[*native.Module]*[1024]byte{}, searchInterval: soonestSearch}
	err := target.Read(im.randomAt, im.random[:])
	if err == nil {
		in.space, err = native.NewSpace(target)
	}
	// An exec since the target was opened shows in where its stack is.
	if err != nil || im.randomAt-in.info.StackStart > 1<<24 {
		return nil, fmt.Errorf("process %d is starting or ending", in.info.PID)
	}
	// This opens the process's root, through which names are still to be found after its end.
	_, _ = target.OpenDebug("")
	im.capturer = in.newCapturer(false)
	im.noteModules()
	im.searchForPython()
	return im, nil
}

// stillRuns is false once the process has exited or called exec.
func (im *image) stillRuns() bool {
	var now [16]byte
	return im.target.Read(im.randomAt, now[:]) == nil && now == im.random
}

// catchUp reads the mappings and the thread states again.
func (im *image) catchUp() {
	im.refreshes.Store(0)
	im.refresh()
	im.reloaded = time.Now()
	if im.noteModules() && !im.python.readable {
		im.searchInterval = soonestSearch
	}
}

// mayCatchUp bounds the catching up that is done on a mere suspicion.
func (im *image) mayCatchUp() bool { return time.Since(im.reloaded) > soonestSearch }

func (im *image) noteModules() (anyNew bool) {
	for _, module := range im.space.Modules() {
		if im.headers[module] == nil {
			im.headers[module], anyNew = im.headerOf(module), true
		}
	}
	return anyNew
}

func (im *image) headerOf(module *native.Module) *[1024]byte {
	var header [1024]byte
	_ = im.space.Read(module.Header(), header[:]) // one that cannot be read is all zero
	return &header
}

// searchForPython is for an interpreter that is still being loaded, or that a program loads later.
func (im *image) searchForPython() {
	if im.python.readable || time.Since(im.searched) < im.searchInterval {
		return
	}
	im.catchUp()
	im.warnings, im.python = nil, &python{}
	if im.python = im.findPython(); im.python.readable {
		im.reader = im.python.runtime.NewReader()
	}
	im.searched, im.searchInterval = time.Now(), min(2*im.searchInterval, latestSearch)
}

// isOutOfDate reports whether a stack may have been unwound with mappings that have changed since.
func (im *image) isOutOfDate(got *capture) bool {
	var checked []*native.Module
	for i := range got.stack.Frames {
		frame := &got.stack.Frames[i]
		if module := frame.Module; module == nil {
			if mapping, _ := im.space.MappingFrom(frame.PC); !mapping.Contains(frame.PC) || !mapping.Exec {
				return true
			}
		} else if !slices.Contains(checked, module) {
			if checked = append(checked, module); im.headers[module] != nil && *im.headerOf(module) != *im.headers[module] {
				delete(im.headers, module)
				return true
			}
		}
	}
	return got.hasGap() && time.Since(im.reloaded) > reloadInterval
}
