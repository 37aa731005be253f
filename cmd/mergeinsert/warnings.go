package main

import (
	"slices"
	"sync"
)

// warningList keeps the distinct warnings of a command, for --json. It is safe for concurrent use.
type warningList struct {
	mutex    sync.Mutex
	messages []string
	omitted  int
}

// add returns the number of a warning, from 1, or 0 if it is a repetition or there is no room for it.
func (w *warningList) add(message string) int {
	const mostKept = 1000
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if slices.Contains(w.messages, message) {
		return 0
	}
	if len(w.messages) == mostKept {
		w.omitted++
		return 0
	}
	w.messages = append(w.messages, message)
	return len(w.messages)
}

// clear forgets the warnings, once a result has listed them.
func (w *warningList) clear() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.messages, w.omitted = nil, 0
}

// all returns the warnings so far, and never nil.
func (w *warningList) all() []string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	list := append([]string{}, w.messages...)
	if w.omitted > 0 {
		list = append(list, "and "+count(w.omitted, "more warning"))
	}
	return list
}
