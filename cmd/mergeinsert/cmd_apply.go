package main

import (
	"reflect"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/plan"
)

func applyCommand() (*cobra.Command, *plan.Request) {
	cmd := &cobra.Command{
		Use:   "apply DATASET SOURCE...",
		Short: "Apply a database's change log, in any order",
		Long: `Apply the events of a change log to a dataset, as one atomic commit. The dataset is created if there is
none. It ends up as replaying all events in sequence order would leave it, whatever order the files and rows arrive in,
and however often.

A column that an event lacks keeps its value, and an explicit null is null. A deleted key remembers its sequence, so a
late event cannot bring it back. A source with no events succeeds and commits nothing.

If the source is a dataset, and no flag says how to read a log, DATASET follows it: the first run takes its snapshot,
and each later one its changes since the run before.`,
		Example: `mergeinsert apply orders changes.jsonl --on id --op-column op --sequence-by lsn
mergeinsert apply orders topic/ --log-format debezium --table public.orders --on id
# Follow another dataset
mergeinsert apply silver bronze --source-where "status != 'test'"
# Keep deleted rows, marked
mergeinsert apply orders 'log/*.parquet' --op-column op --sequence-by ts,n --soft-delete deleted
# Keep every state of each customer
mergeinsert apply customers changes.csv --on id --op-column op --sequence-by ts --scd2`,
	}
	request := newRequest()
	request.Log = new(plan.ChangeLog)
	common := group(cmd, "Common flags")
	addKeyFlag(common, request)
	addLogFlags(common, request.Log)
	addLogDetailFlags(group(cmd, "Debezium and DMS"), request.Log, &request.Source)
	addCommitFlags(common, request)
	addMode(common, "--null-keys MODE", "fail", "A key with a null part is refused (fail), or equals its like (match)",
		&request.NullKeys, oneOf("fail", "match"))
	addHistoryFlags(group(cmd, "History rows"), request)
	addSharedFlags(cmd, request)
	return cmd, request
}

func addLogFlags(g flagGroup, log *plan.ChangeLog) {
	addMode(g, "--log-format FORMAT", "rows", "How the change log is written: rows, debezium, wal2json or dms",
		&log.Format, oneOf("rows", "debezium", "wal2json", "dms"))
	g.add("--table NAME", "", "The table to take from a log of many, as orders or public.orders",
		into(&log.Table, parseText))
	g.add("--op-column NAME", "", "The column of the operation: I, U or D; c, r, u, d or t; or the words",
		into(&log.OpColumn, parseText))
	g.columns("--sequence-by COLS", "", "The columns that order the events; positions like 0/16B3748 are numbers",
		&log.SequenceBy)
	g.add("--soft-delete COL", "", "Set this column to true in deleted rows, and keep them",
		into(&log.SoftDelete, parseText))
	g.add("--keep-tombstones D", "30d", "How long a deleted key remembers its sequence",
		optional(&log.KeepTombstones, parseDuration))
	g.toggle("--restart", "Take the snapshot of a followed dataset again, and delete the rows that it lacks",
		&log.Restart)
}

func addLogDetailFlags(g flagGroup, log *plan.ChangeLog, source *plan.Source) {
	g.add("--time-unit COL=UNIT", "", "Debezium without a schema counts this timestamp or time in ms, us or ns",
		setter{arity: repeatable, set: func(text string) error {
			name, unit, err := cutPair(text, "COL=UNIT")
			if source.TimeUnits == nil {
				source.TimeUnits = map[string]string{}
			}
			source.TimeUnits[unquote(name)] = unit
			return err
		}})
	g.add("--before-prefix TEXT", "", "DMS has an update's old key in the columns that start so, such as BI_",
		into(&log.BeforePrefix, parseText))
}

// logIfGiven returns a log if any of its flags was given, and else nil.
func logIfGiven(log *plan.ChangeLog) *plan.ChangeLog {
	if reflect.ValueOf(*log).IsZero() {
		return nil
	}
	return log
}

func addHistoryFlags(g flagGroup, r *plan.Request) {
	g.toggle("--scd2", "Keep a row for each interval in which a key had some values; the dataset remembers this",
		&r.SCD2)
	g.columns("--scd2-columns FROM,TO[,CURRENT]", "valid_from,valid_to",
		"The columns that bound an interval, and one that is true in current rows", &r.SCD2Columns)
	g.columns("--track COLS", "all", "The columns whose changes open a new row; other changes update the current one",
		&r.Track)
}
