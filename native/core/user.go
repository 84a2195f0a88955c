package core

import (
	"cmp"
	"os"
	"os/user"
	"strconv"

	"github.com/pystackx/pystackx/internal/sys/confined"
)

const nobody = 65534

// findUser says with whose rights root follows the paths in a core. It returns nil for our own rights. The file's owner
// could have written anything in the core, so the user that the core names is believed only if root owns the file.
func (f *File) findUser() *confined.User {
	switch {
	case os.Geteuid() != 0:
		return nil
	case f.owner > 0:
		return account(f.owner, nobody)
	case f.uid != 0:
		return account(f.uid, cmp.Or(f.gid, nobody))
	}
	return nil
}

// account adds the groups that this machine gives a user, as a core does not list them.
func account(uid, gid int) *confined.User {
	result := &confined.User{UID: uid, GID: gid}
	if known, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		groups, _ := known.GroupIds()
		for _, group := range groups {
			if id, err := strconv.Atoi(group); err == nil {
				result.Groups = append(result.Groups, id)
			}
		}
	}
	return result
}
