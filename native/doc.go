// Package native is a process as C sees it: memory, mapped files, registers and call stacks. It knows nothing of Python.
// It reads memory and opens files only through a [Target], and never stops a thread or writes to one.
//
// A [Target] is a process, from package live or core. [NewSpace] reads its mappings and opens its modules, and an
// [Unwinder] turns a thread's registers into a [Stack]. Begin reading at target.go, and then unwind.go, which
// explains the unwinder's terms.
//
// Files are mapped, and one that is truncated meanwhile faults. Run under [runtime/debug.SetPanicOnFault] to get a
// panic that can be recovered.
//
// The source files are grouped by prefix:
//
//	unwind_        finding a frame's caller: by call frame information, from code, or by a search
//	module_        one mapped file, with its functions, symbols and lines
//	space_         the mappings, and the files behind them
//	snapshot_      a cache of memory, which is filled during a stop
//	libc_          the C library's thread control blocks
//	crash_         signals, and the arguments of calls
//	x86_, arm64_   all that differs between architectures, behind the interfaces of machine.go
package native
