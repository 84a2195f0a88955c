package words

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/report"
)

func TestPhrases(t *testing.T) {
	scattered := []int{1, 3, 5, 7, 9, 10}
	longCommand := []string{"/usr/bin/curl", "--silent", "--user", "admin:a-long-password-to-be-cut"}
	for _, c := range []struct{ got, want string }{
		{Join(", ", "", "a", "", "b"), "a, b"},
		{Commas(999), "999"},
		{Commas(1234567), "1,234,567"},
		{Commas(-123456), "-123,456"},
		{Plural(1, "is", "are"), "is"},
		{Plural(0, "is", "are"), "are"},
		{Count(1, "process"), "1 process"},
		{Count(2000, "process"), "2,000 processes"},
		{Count(2, "more child"), "2 more children"},
		{Count(2, "crash"), "2 crashes"},
		{Count(0, "thread"), "0 threads"},
		{Duration(0), "1ms"},
		{Duration(0.04), "40ms"},
		{Duration(1.59), "1.5s"},
		{Duration(59.9), "59s"},
		{Duration(252), "4m12s"},
		{Duration(3660), "1h01m"},
		{Duration(266400), "3d2h"},
		{Ranges(nil), ""},
		{Ranges([]int{12, 8, 7, 9, 8}), "7-9, 12"},
		{Ranges(scattered), "1, 3, 5, 7, …"},
		{SpansOf(nil).Named("rank"), ""},
		{SpansOf([]int{7}).Named("rank"), "rank 7"},
		{Spans{{0, 6}, {8, 511}}.Named("rank"), "ranks 0-6, 8-511"},
		{SpansOf(scattered).Named("rank"), "ranks 1, 3, 5, 7, … (6 in all)"},
		{Escape("é\x1b[0m\n\t\xff\u202e"), `é\x1b[0m\n\t\xff\u202e`},
		{Quote("a\n"), `"a\n"`},
		{Awaited(&report.Wait{Kind: report.OnImport, Name: "a"}), "the import lock of a"},
		{Awaited(&report.Wait{Kind: report.OnChild, OwnerPID: 7}), "child process 7"},
		{Awaited(&report.Wait{Kind: report.OnRLock, Name: "unused"}), "an RLock"},
		{Awaited(&report.Wait{Kind: report.OnPipe}), "a pipe"},
		{Awaited(&report.Wait{Kind: report.OnSocket, Name: "socket:[5]"}), "socket:[5]"},
		{Awaited(&report.Wait{Kind: report.OnSocket, Peer: &report.Peer{Address: "db:5432"}}), "db:5432"},
		{Awaited(&report.Wait{Kind: report.OnFutex}), "a futex"},
		{SeveralAwaited(report.OnCondvar), "condition variables"},
		{SeveralAwaited(report.OnFutex), "futexes"},
		{ProcessName(report.Other{PID: 7}), "process 7"},
		{ProcessName(report.Other{PID: 7, Command: []string{"/bin/sleep", "60"}}), "process 7 (sleep 60)"},
		{ProcessName(report.Other{PID: 7, Command: longCommand}), "process 7 (curl --silent --user …)"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestEscapedTextIsSafe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		escaped := Escape(text)
		if strings.ContainsFunc(escaped, IsUnsafe) || !utf8.ValidString(escaped) {
			t.Fatalf("%q is not safe", escaped)
		}
		if again := Escape(escaped); again != escaped {
			t.Fatalf("%q became %q", escaped, again)
		}
	})
}
