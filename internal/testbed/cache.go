package testbed

import (
	"flag"
	"os"
)

// DisableResultCache keeps "go test" from reusing this run's result. Call it in TestMain, before the tests run.
//
// "go test" learns what a result depends on from a log of the files that the test process opens. That misses all that
// its children read: the command's sources, fixtures and interpreters. Without a log, no result is saved.
func DisableResultCache() error {
	flag.Parse()
	return flag.Set("test.testlogfile", os.DevNull)
}
