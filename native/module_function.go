package native

import "slices"

const maxFunctionSize = 1 << 20

func readFunction(code Memory, r Range) []byte {
	if r.Size() > maxFunctionSize {
		return nil
	}
	body := make([]byte, r.Size())
	if code.Read(r.Start, body) != nil {
		return nil
	}
	return body
}

// codeOf prefers the mapped file, which saves copying a large function.
func (s *Space) codeOf(r Range) []byte {
	module, _ := s.layout.Load().codeAt(r.Start)
	if module != nil && module.open() && r.Size() <= maxFunctionSize {
		if code := module.file.At(uint64(r.Start-module.bias), r.Size()); code != nil {
			return code
		}
	}
	return readFunction(s, r)
}

// extentAt returns the range that the unwind table gives for the code around pc.
func (s *Space) extentAt(pc Addr) (Range, bool) {
	module, _ := s.layout.Load().codeAt(pc)
	if module == nil {
		return Range{}, false
	}
	fde, found := module.findFDE(pc)
	return module.loaded(fde.Start, fde.End), found
}

// FunctionAt returns the function body that holds pc, followed by any parts that the compiler moved away because they
// seldom run. FunctionAt needs no symbols, since a moved part is known by the jumps into the part and back.
func (s *Space) FunctionAt(pc Addr) Ranges {
	module, _ := s.layout.Load().codeAt(pc)
	if module == nil || !module.open() {
		return nil
	}
	type functionAt Addr
	inFile := oncePerFile(module, functionAt(pc-module.bias), func() Ranges { return s.findFunction(pc).moved(-module.bias) })
	return inFile.moved(module.bias)
}

func (ranges Ranges) moved(by Addr) (moved Ranges) {
	for _, r := range ranges {
		moved = append(moved, Range{r.Start + by, r.End + by})
	}
	return moved
}

func (s *Space) findFunction(pc Addr) Ranges {
	body, found := s.extentAt(pc)
	if !found {
		return nil
	}
	function := Ranges{body}
	tried := Ranges{body}
	returnsToBody := func(target Addr) bool { return body.Contains(target) && target != body.Start }
	for _, target := range s.machine.longJumps(s.codeOf(body), body.Start) {
		if tried.Contains(target) {
			continue
		}
		part, found := s.extentAt(target)
		if !found {
			continue
		}
		tried = append(tried, part)
		if slices.ContainsFunc(s.machine.longJumps(s.codeOf(part), part.Start), returnsToBody) {
			function = append(function, part)
		}
	}
	return function
}

// DataReferences returns, in order, the fixed addresses that a function's
// instructions mention. It finds static variables through their exported accessors.
func (s *Space) DataReferences(function Range) []Addr {
	return s.machine.dataReferences(readFunction(s, function), function.Start)
}
