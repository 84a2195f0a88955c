package cpython

import (
	"path"
	"slices"

	"github.com/pystackx/pystackx/native"
)

// A ThreadName is the name of a threading.Thread.
type ThreadName struct {
	Name string
	// NativeID is 0 if the object records none. It tells a thread from an earlier one with the same ident.
	NativeID int
	// Daemon is set if the interpreter will not wait for it at exit.
	Daemon bool
}

// ThreadNames returns what the threading module knows, by ident. It is empty if that was never imported.
func (r *Runtime) ThreadNames(mem native.Memory) map[native.Addr]ThreadName {
	names := map[native.Addr]ThreadName{}
	nameAttribute := "_name"
	daemonAttribute := "_daemonic"
	if r.Version.Major == 2 {
		nameAttribute = "_Thread__name"
		daemonAttribute = "_Thread__daemonic"
	}
	v := r.view(mem)
	// The main interpreter is last in the list, so its names win.
	for _, interpreter := range r.listInterpreters(v) {
		v.clearError()
		for key, thread := range v.items(v.dict(v.attribute(v.module(interpreter, "threading"), "_active"))) {
			ident, isInteger := v.integer(key)
			attributes := v.attributes(thread)
			name := ThreadName{Name: v.text(v.lookup(attributes, nameAttribute))}
			if id, ok := v.integer(v.lookup(attributes, "_native_id")); ok {
				name.NativeID = int(id)
			}
			daemon, _ := v.integer(v.lookup(attributes, daemonAttribute))
			name.Daemon = daemon != 0
			if v.clearError() && isInteger {
				names[native.Addr(ident)] = name
			}
		}
	}
	return names
}

// StandardLibrary returns the folder from which the standard library is imported, or nothing if that is not known.
func (r *Runtime) StandardLibrary(mem native.Memory) string {
	v := r.view(mem)
	for _, interpreter := range slices.Backward(r.listInterpreters(v)) {
		// No interpreter starts without this package, and it is never frozen.
		file := v.text(v.attribute(v.module(interpreter, "encodings"), "__file__"))
		if v.clearError() && file != "" {
			return path.Dir(path.Dir(file))
		}
	}
	return ""
}
