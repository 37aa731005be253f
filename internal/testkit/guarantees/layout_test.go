package guarantees

import (
	"flag"
	"regexp"
	"strings"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/pkg/storage"
)

var thorough = flag.Bool("thorough", false, "run every case on every version of Iceberg, not on one of them or none")

var formats = []storage.TableFormat{storage.Delta, storage.Iceberg, storage.IcebergV3}

// runsOn reports whether a numbered case runs on a format. All run on Delta, and one in every so many on each version
// of Iceberg.
func runsOn(format storage.TableFormat, number, every int) bool {
	turn := map[storage.TableFormat]int{storage.Iceberg: 0, storage.IcebergV3: every / 2}[format]
	return *thorough || format == storage.Delta || number%every == turn
}

// layout is how a table stores its changes.
type layout struct {
	format storage.TableFormat
	mode   storage.WriteMode
}

func (l layout) String() string { return string(l.format) + "/" + string(l.mode) }

// settings partition by a column, and turn on the change feed where the format has one.
func (l layout) settings(partitionBy string) storage.Settings {
	return storage.Settings{
		TableFormat: l.format, WriteMode: l.mode, PartitionBy: []string{partitionBy},
		ChangeFeed: new(l.format == storage.Delta),
	}
}

// byFormat picks what a test expects of a format.
func byFormat[T any](format storage.TableFormat, delta, iceberg T) T {
	if format == storage.Delta {
		return delta
	}
	return iceberg
}

// firstVersion is that of the commit which creates a table.
func firstVersion(format storage.TableFormat) int64 { return byFormat[int64](format, 0, 1) }

var icebergCommit = regexp.MustCompile(`^metadata/v[0-9]+\.metadata\.json$`)

func isOfCommit(name string) bool {
	return strings.HasPrefix(name, reserved.DeltaLog) || icebergCommit.MatchString(name)
}
