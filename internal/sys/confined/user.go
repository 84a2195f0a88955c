package confined

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/osthread"
)

// A User is someone's access to files.
type User struct {
	UID, GID     int
	Groups       []int
	Capabilities uint64
}

// Self returns the access that this process has.
func Self() User {
	groups, _ := os.Getgroups()
	sets, _ := capabilities()
	return User{os.Geteuid(), os.Getegid(), groups, uint64(sets[0].Effective) | uint64(sets[1].Effective)<<32}
}

func capabilities() (sets [2]unix.CapUserData, err error) {
	err = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets, err
}

// covers reports whether the user may do all that other may.
func (u User) covers(other User) bool {
	sameIDs := other.UID == u.UID && other.GID == u.GID && slices.Equal(other.Groups, u.Groups)
	return sameIDs && other.Capabilities&^u.Capabilities == 0
}

// run calls job with no more access than the user has, or else tells it that we cannot become the user.
// A nil user is this process.
func (u *User) run(job func(became bool)) {
	self := Self()
	if u == nil || u.covers(self) {
		job(true)
		return
	}
	done := make(chan struct{})
	osthread.Disposable(func() {
		defer close(done)
		hasGroups := slices.Equal(self.Groups, u.Groups) || unix.Setgroups(u.Groups) == nil
		job(hasGroups && u.become(self.Capabilities))
	})
	<-done
}

// become changes the calling OS thread alone.
func (u User) become(own uint64) bool {
	// These two calls report no failure. Asking again returns what is in force.
	_, _ = unix.SetfsgidRetGid(u.GID)
	_, _ = unix.SetfsuidRetUid(u.UID)
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	sets, err := capabilities()
	if err != nil || gid != u.GID || uid != u.UID {
		return false
	}
	kept := own & u.Capabilities
	sets[0].Effective = uint32(kept)
	sets[1].Effective = uint32(kept >> 32)
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil
}
