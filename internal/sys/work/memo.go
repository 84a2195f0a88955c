package work

import (
	"sync"
	"sync/atomic"
)

// maxRemembered bounds a memo that lives as long as a recording does.
const maxRemembered = 1 << 16

// A Memo has what the processes of one reading have in common, such as their files. Its zero value is ready, and a nil
// Memo keeps nothing. It is safe for concurrent use. Each use has a type of key of its own.
type Memo struct {
	values sync.Map
	count  atomic.Int64
}

// Recall returns what was kept under a key.
func Recall[Value any, Key comparable](m *Memo, key Key) (value Value, found bool) {
	if m != nil {
		kept, _ := m.values.Load(key)
		value, found = kept.(Value)
	}
	return value, found
}

// Keep reports whether the memo has taken the value. A memo that is full, or has the key already, does not.
func Keep[Key comparable](m *Memo, key Key, value any) bool {
	if m == nil || m.count.Add(1) > maxRemembered {
		return false
	}
	_, had := m.values.LoadOrStore(key, value)
	return !had
}

// Remember computes a value only if none was kept.
func Remember[Key comparable, Value any](m *Memo, key Key, compute func() Value) Value {
	value, found := Recall[Value](m, key)
	if !found {
		value = compute()
		Keep(m, key, value)
	}
	return value
}

// Close closes the values that have such a method.
func (m *Memo) Close() {
	for _, value := range m.values.Range {
		if closer, ok := value.(interface{ Close() }); ok {
			closer.Close()
		}
	}
	m.values.Clear()
}
