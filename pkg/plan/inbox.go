package plan

import "time"

// Inbox says that the source of a request is a place where files arrive, as --once does. The request then takes only
// the files that the dataset has not had, and records them in its commit.
type Inbox struct {
	// Include has globs, of which a file must match one. A glob with a slash is matched against the path below the
	// source, and any other against the file's name.
	Include []string
	// MinAge leaves a file for later until it has not been written to for so long.
	MinAge time.Duration
	// MaxFiles, unless it is zero, takes only so many of the oldest new files.
	MaxFiles int
}
