package known

import (
	"github.com/pystackx/pystackx/report"
)

// IsLock reports whether the thing awaited is held by one thread and then passed on.
func IsLock(wait *report.Wait) bool {
	switch wait.Kind {
	case report.OnGIL, report.OnMutex, report.OnRWLock, report.OnPyMutex, report.OnLock, report.OnRLock,
		report.OnStreamLock, report.OnProcessLock, report.OnImport, report.OnFileLock, report.OnOnce:
		return true
	}
	return false
}

// Long is how many seconds of evidence a finding needs, if it rests on duration.
const Long = 1.0

// AwaitsAnswer reports whether a wait is for a peer whose turn it is.
func AwaitsAnswer(wait *report.Wait) bool {
	if wait == nil || wait.Peer == nil {
		return false
	}
	state := wait.Peer.State
	return state == report.Connecting || state == report.Unaccepted || state == report.Unanswered
}
