// Package exec runs merges: [Merge] commits one, [Explain] plans it, and [Analyze] tries it without writing.
//
// Each takes a dataset from [storage.Open], which holds the limits, and a [plan.Request]. Calls may run side by side,
// on one dataset too; each has a memory pool of its own.
//
// The pool bounds the memory in use, not the garbage. To bound the size of the process as the command line does, call
// [runtime/debug.SetMemoryLimit] with the pools' sum plus some 60 MiB.
//
// The module's path is mergeinsert, which go get cannot fetch. Point another module at a clone:
//
//	go mod edit -require mergeinsert@v0.0.0 -replace mergeinsert=../mergeinsert && go mod tidy
package exec
