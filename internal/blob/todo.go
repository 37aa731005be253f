package blob

import (
	"context"
	"sync/atomic"
)

// Meter counts the traffic of the stores that share it.
type Meter struct{ BytesRead, BytesWritten, Requests atomic.Int64 }

// Open returns the store rooted at a local path or an s3://bucket/prefix URL, which need not exist yet. The meter
// may be nil.
func Open(ctx context.Context, location string, meter *Meter) (Store, error) { panic("todo") }

// Metered returns a store that counts the traffic of another.
func Metered(store Store, meter *Meter) Store { panic("todo") }

// IsRemote reports whether a location is a URL of an object store.
func IsRemote(location string) bool { panic("todo") }

// ReadFile returns a whole file in one request, and refuses one of more than limit bytes.
func ReadFile(ctx context.Context, store Store, name string, limit int64) ([]byte, error) {
	panic("todo")
}

// FromBytes returns a Reader over memory.
func FromBytes(data []byte) Reader { panic("todo") }
