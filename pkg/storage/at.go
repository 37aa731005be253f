package storage

import "time"

// At chooses a version of a dataset: by number, or the last one committed by a time. The zero At is the latest.
type At struct {
	Version *int64
	Time    *time.Time
}
