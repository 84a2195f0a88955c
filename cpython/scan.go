package cpython

import (
	"bytes"
	"encoding/binary"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const (
	// An interpreter's variables fill some hundreds of kilobytes, which rules out most libraries unread.
	smallestInterpreter = 128 << 10
	maxScanned          = 32 << 20
)

type region struct {
	addr native.Addr
	data []byte
}

func (r *Runtime) readVariables() []region {
	var regions []region
	budget := uint64(maxScanned)
	for _, variables := range r.Module.Variables() {
		start := variables.Start &^ (wordSize - 1)
		data := make([]byte, min(uint64(variables.End-start), budget))
		budget -= uint64(len(data))
		if r.space.Read(start, data) == nil {
			regions = append(regions, region{start, data})
		}
	}
	return regions
}

// locateByScanning needs nothing but a module's variables. It is for an
// interpreter that was linked in and stripped, and for a core without its files.
func (r *Runtime) locateByScanning() error {
	var size uint64
	for _, variables := range r.Module.Variables() {
		size += variables.Size()
	}
	if size < smallestInterpreter {
		return ErrNotPython
	}
	regions := r.readVariables()
	r.state = findCookie(regions)
	if r.state != 0 {
		if found, err := r.readDebugOffsets(); found && (err == nil || r.Version.Major == 3) {
			return err
		}
		r.state = 0
	}
	version, found := scanForVersion(regions)
	if !found {
		return ErrNotPython
	}
	if err := r.useVersion(version); err != nil {
		return err
	}
	r.interpreters = r.findInterpreterList(regions)
	if r.interpreters == 0 {
		return ErrNotPython
	}
	if r.layout.Runtime.Interpreters != offsets.Absent {
		r.state = r.interpreters.Add(-r.layout.Runtime.Interpreters)
	}
	return nil
}

func findCookie(regions []region) native.Addr {
	for _, region := range regions {
		if at := bytes.Index(region.data, []byte(offsets.Cookie)); at >= 0 {
			return region.addr.Add(at)
		}
	}
	return 0
}

// findInterpreterList looks for a pointer to an interpreter whose first thread
// points back at it. From 3.7 the pointer to the main interpreter follows.
func (r *Runtime) findInterpreterList(regions []region) native.Addr {
	mem := native.NewSnapshot(r.space, 1024)
	isInterpreter := func(addr native.Addr) bool {
		if mapping, _ := r.space.MappingFrom(addr); addr%wordSize != 0 || !mapping.Contains(addr) || !mapping.Write {
			return false
		}
		v := r.view(mem)
		thread := v.pointer(addr, r.layout.Interpreter.Threads)
		if v.pointer(thread, r.layout.Thread.Interpreter) != addr {
			return false
		}
		// In some versions that holds of a thread state too, with the two in each other's place.
		return v.module(addr, "sys") != 0
	}
	for _, region := range regions {
		for at := 0; at+2*wordSize <= len(region.data); at += wordSize {
			head := native.Addr(binary.LittleEndian.Uint64(region.data[at:]))
			main := native.Addr(binary.LittleEndian.Uint64(region.data[at+wordSize:]))
			if isInterpreter(head) && (!r.Version.AtLeast(3, 7) || isInterpreter(main)) {
				return region.addr.Add(at)
			}
		}
	}
	return 0
}
