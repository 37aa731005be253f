// Package progresstest records warnings for tests.
package progresstest

import (
	"slices"
	"sync"
)

// Recorder is an observer that keeps the warnings. The zero value is ready.
type Recorder struct {
	mu       sync.Mutex
	warnings []string
}

// Phase does nothing.
func (*Recorder) Phase(string, int64) {}

// Advance does nothing.
func (*Recorder) Advance(int64) {}

// Warn keeps the message.
func (r *Recorder) Warn(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, message)
}

// Warnings returns the messages so far.
func (r *Recorder) Warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}

// Clear forgets the messages so far.
func (r *Recorder) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = nil
}
