package known

var uvloop = pythonLibrary{
	loop: &eventLoop{library: UVLoop, folder: "/uvloop/", compiled: true},
	folded: &foldedFrames{
		name:    theEventLoop,
		places:  []Place{{File: "/uvloop/__init__.py"}},
		modules: pattern{substrings: []string{"/uvloop/", "/libuv."}},
	},
}
