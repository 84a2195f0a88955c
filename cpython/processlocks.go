package cpython

import (
	"slices"

	"github.com/pystackx/pystackx/native"
)

// mostMembers bounds the attributes and the items of one object that are searched for a lock.
const mostMembers = 32

// ProcessLocks finds multiprocessing's locks among some objects and their attributes. Each lock records whether
// this process holds it. lacked has the locks that are taken, but not by this process.
func (o *Objects) ProcessLocks(objects []native.Addr) (held, lacked []native.Addr) {
	for _, object := range objects {
		for _, each := range append(o.instanceAttributes(object), object) {
			class := o.Class(each)
			mayBeLock := class == "Lock" || class == "RLock"
			if !mayBeLock || len(o.Follow(each, "_semlock")) == 0 {
				continue
			}
			// A semaphore begins with its value, to which musl adds the sign if it has waiters.
			v := o.view()
			switch lock := v.lockOf(each, false); {
			case lock == 0:
			case v.lockOf(each, true) == lock:
				held = append(held, lock)
			case v.int32(lock, 0) <= 0 && v.err == nil:
				lacked = append(lacked, lock)
			}
		}
	}
	slices.Sort(held)
	slices.Sort(lacked)
	held = slices.Compact(held)
	lacked = slices.DeleteFunc(lacked, func(lock native.Addr) bool { return slices.Contains(held, lock) })
	return held, slices.Compact(lacked)
}

// Near returns an object and the first few that can be reached from it by attributes and items, nearest first.
func (o *Objects) Near(object native.Addr) []native.Addr {
	const most = 256
	found := []native.Addr{object}
	for i := 0; i < len(found) && len(found) < most; i++ {
		if o.Class(found[i]) == "" {
			continue
		}
		for _, next := range append(o.instanceAttributes(found[i]), o.view().contents(found[i], mostMembers)...) {
			if !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return found
}

func (o *Objects) instanceAttributes(object native.Addr) (values []native.Addr) {
	v := o.view()
	if class := o.Class(object); class == "" || class == "module" || v.isA(object, typeFlag) {
		return nil
	}
	for _, value := range v.items(v.attributes(object)) {
		values = append(values, value)
		if len(values) == mostMembers {
			break
		}
	}
	return values
}
