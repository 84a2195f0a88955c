// Package pystackx reads the Python and C stacks of a Linux process or core file, interleaved, and says why it hangs
// or has crashed. It is what the pystackx command runs.
//
// [Dump] reads a running process and [Core] a core file. Both return a [report.Report], the data of the command's
// JSON: processes, their threads, and each thread's frames, outermost first. A Python frame carries the stack
// addresses of the C frame that runs it.
//
// A report may be partial. What is missing is named in its warnings and its processes' warnings, and an error means
// that there was nothing to report.
//
// Secrets are masked, as the command masks them, so a report can be logged or sent on. [Options.ShowSecrets] keeps them.
//
// # The target
//
// A sleeping thread is read where it lies. A running one is stopped alone, for a fraction of a millisecond, while its
// stack is copied, unless its program might notice. Reading a process takes the permission that a debugger needs.
//
// # The calling program
//
// The functions may be called from any goroutine, and at the same time. They change no setting of the runtime or of
// a signal, start no process, and leave no descriptor or thread behind, except that a read from a mount which has
// stopped answering is abandoned, and keeps one thread until it ends. While a thread is stopped, the kernel treats
// it as a child of the caller: SIGCHLD arrives, and code that waits for any child at all must not run meanwhile.
//
// # Lower layers
//
// Package native unwinds C stacks, cpython reads the interpreter's frames, and merge pairs the two. They make one
// attempt each; the retries that a running thread needs are only here.
package pystackx
