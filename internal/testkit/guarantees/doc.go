// Package guarantees holds only tests. They put a failure, a crash, a cancellation or a rival writer at every storage
// call of every command that writes, and check what docs/guarantees.md promises.
package guarantees
