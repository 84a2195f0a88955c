// Package report is the data that pystackx produces, exactly as its JSON has it. The root package's Dump and Core
// return a [Report], and [encoding/json] reads one back from the output of "pystackx --json".
//
// A Report has a [Process] for each process that was read, which has a [Thread] for each OS thread. A thread's
// frames are outermost first, with C and Python frames in one list: each eval frame is followed by the Python frames
// that it runs. A [Frame] is one call, and its [Site] is the place in the code.
//
// Facts and conclusions are kept apart. A thread's [Wait] is a fact that was read from the process. A [Finding], such
// as a deadlock, is concluded from such facts, as are the kind and the signature of a [Crash].
//
// A field that is not known has its zero value, and is left out of the JSON. A report may be partial: the Warnings of
// a Report or a Process say what could not be read. Later releases may add fields, and values of the named string
// types, so a switch on one needs a default. docs/json.md describes each field.
package report
