package main

import (
	"os"

	"github.com/pystackx/pystackx/native/live"
)

// fileExists looks in our own file system. It has a deadline, as a target may name a mount that does not answer.
func fileExists(file string) bool {
	self, err := live.Open(os.Getpid())
	if err != nil {
		return false
	}
	defer self.Close()
	opened := self.OpenSources([]string{file})[0]
	return opened != nil && opened.Close() == nil
}
