package known

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestRuntimeCode(t *testing.T) {
	for _, c := range []struct {
		site report.Site
		want bool
	}{
		{report.Site{Function: "std::__throw_out_of_range_fmt"}, true},
		{report.Site{Function: "memcpy", Inlined: true, File: "/usr/include/bits/string_fortified.h"}, true},
		{report.Site{Function: "core::option::unwrap_failed", File: "option.rs"}, true},
		{report.Site{Function: "<usize as core::slice::index::SliceIndex<[T]>>::index", File: "index.rs"}, true},
		{report.Site{Function: "__asan::ReportGenericError"}, true},
		{report.Site{Function: "core::Engine::start", File: "engine.cc"}, false},
		{report.Site{Function: "<app::Grid as core::ops::Drop>::drop", File: "grid.rs"}, false},
		{report.Site{Function: "std_deviation", Inlined: true, File: "/app/include/stats.h"}, false},
	} {
		if IsRuntimeCode(&c.site) != c.want {
			t.Errorf("%s should give %v", c.site.Function, c.want)
		}
	}
}

func TestCxxAndRustNames(t *testing.T) {
	enclosing := func(function string) string { name, _ := EnclosingFunction(function); return name }
	for _, c := range [][2]string{
		{PlainName("(anonymous namespace)::Grid<std::pair<int, int> >::operator<<[abi:cxx11]"), "Grid::operator<<"},
		{BaseName("<app::Grid as core::ops::Drop>::drop"), "drop"},
		{ShortName("c10::impl::wrap_kernel<c10::Functor<at::Tensor (long)>, void>::call", 80), "c10::impl::wrap_kernel<…>::call"},
		{ShortName("first_namespace::second_namespace::Widget::paint", 20), "…::Widget::paint"},
		{ShortName("Pool<int>::take", 80), "Pool<int>::take"},
		{enclosing("sort_rows(int) const::{lambda(int)#2}::operator()"), "sort_rows"},
		{enclosing("app::parse::{{closure}}"), "app::parse"},
		{enclosing("cpython::__main__::total[abi:v3][abi:c8tJ]"), "__main__::total"},
		{enclosing("apply<int>"), "apply<int>"},
	} {
		if c[0] != c[1] {
			t.Errorf("%q, want %q", c[0], c[1])
		}
	}
}

func TestMessages(t *testing.T) {
	panicked := func(output string) string { message, file := PanicMessage(output); return message + " @" + file }
	thrown := func(output string) string { typ, what := ThrownMessage(output); return typ + "|" + what }
	for _, c := range [][2]string{
		{SanitizerMessage("==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x1 at pc 0x2\n" +
			"SUMMARY: AddressSanitizer: heap-use-after-free a.c:3 in f\n"), "AddressSanitizer: heap-use-after-free"},
		{SanitizerMessage("a.c:3:9: runtime error: division by zero\n"), "a.c:3:9: runtime error: division by zero"},
		{SanitizerMessage("all is well\n"), ""},
		{DescribeAddressError("1-byte-write-heap-buffer-overflow"), "AddressSanitizer: heap-buffer-overflow on a 1-byte write"},
		{SanitizerError("AddressSanitizer: attempting double-free on 0x1", ""), "double-free"},
		{SanitizerError("", "__ubsan_handle_type_mismatch_v1_abort"), "type-mismatch"},
		{panicked("thread 'main' panicked at 'no rows', src/a.rs:3:5\n"), "no rows @src/a.rs"},
		{panicked("panicked at src/a.rs:3:5:\nno rows\npanicked at core.rs:1:1:\npanic in a function that cannot unwind\n"), "no rows @src/a.rs"},
		{thrown("terminate called after throwing an instance of 'Bad<int>'\n  what():  no rows\n"), "Bad<int>|no rows"},
		{FatalErrorMessage("Fatal Python error: first\nFatal Python error: second\n"), "second"},
	} {
		if c[0] != c[1] {
			t.Errorf("%q, want %q", c[0], c[1])
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("<a<b> as c>::operator<<(d)::{lambda(int)#1}[abi:v1]")
	f.Add("panicked at a.rs:1:1:\nb\nSUMMARY: AddressSanitizer: c")
	f.Fuzz(func(t *testing.T, text string) {
		if short := ShortName(text, 50); len(short) > len("<…>")*len(text) || strings.Contains(BaseName(text), ":") {
			t.Errorf("%q, %q", short, BaseName(text))
		}
		EnclosingFunction(text)
		BoundLambda(text)
		SanitizerError(SanitizerMessage(text), text)
		DescribeAddressError(text)
		PanicMessage(text)
		ThrownMessage(text)
	})
}
