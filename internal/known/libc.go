package known

// A Call is a family of the C library's functions.
type Call int

// The families that tell what a thread waits for.
const (
	Pthread Call = iota
	PthreadMutex
	PthreadRWLock
	PthreadCond
	Join
	Poll
	Sleep
	Once
)

// calls has substrings, as each function has internal variants such as ___pthread_mutex_lock and __pthread_clockjoin_ex.
var calls = [...]pattern{
	Pthread:       {substrings: []string{"pthread_"}},
	PthreadMutex:  {substrings: []string{"pthread_mutex_"}},
	PthreadRWLock: {substrings: []string{"pthread_rwlock_"}},
	PthreadCond:   {substrings: []string{"pthread_cond_"}},
	Once:          {substrings: []string{"pthread_once"}},
	Join:          {substrings: []string{"join"}},
	Poll:          {substrings: []string{"poll"}},
	Sleep:         {substrings: []string{"sleep"}},
}

// Includes reports whether a function of the C library is in the family.
func (c Call) Includes(function string) bool { return calls[c].matches(function) }

var startUp = pattern{exact: []string{
	"_start", "main", "__libc_start_main", "__libc_start_call_main",
	"clone", "clone3", "__clone", "__clone3", "start_thread",
}}

// IsStartUp reports whether a function only starts a program or a thread.
func IsStartUp(function string) bool { return startUp.matches(function) }

// GuardsStatic reports whether a function waits for another thread to initialise a C++ static.
func GuardsStatic(function string) bool { return function == "__cxa_guard_acquire" }
