package changelog

import (
	"context"

	"mergeinsert/internal/source"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
)

// The columns that a log gets besides those of its rows. The first two are its sequence, and go into the table.
const (
	// PositionColumn is where the event, or its transaction, stands in the database's log.
	PositionColumn = "_log_position"
	// OrderColumn orders the events of one position.
	OrderColumn = "_log_order"
	// OpColumn is the Op of the log.
	OpColumn = "_log_op"

	timeColumn   = "_log_time"
	absentColumn = "_log_absent"
)

// OpenSource opens the inputs of a request in some way.
type OpenSource func(spec plan.Source, how source.Reading) (*source.Source, error)

// Open reads a log in any format but plan.LogRows. The table, which is nil if it is new, has the key and the types
// that the log leaves open. The caller closes the Source of the result.
func Open(ctx context.Context, request plan.Request, current *table.Table, open OpenSource) (*Log, error) {
	t, err := newTarget(ctx, request, current)
	if err != nil {
		return nil, err
	}
	if request.Log.Format == plan.LogDMS {
		return openDMS(ctx, t, open)
	}
	var written format = debezium{}
	transactions := new(wal2json)
	if request.Log.Format == plan.LogWal2JSON {
		written = transactions
	}
	d := newDecoder(written, t)
	from, err := open(request.Source, source.Reading{Decoder: d})
	if err != nil {
		return nil, err
	}
	log := &Log{
		Source: from, Op: OpColumn, Sequence: []string{PositionColumn, OrderColumn}, Absent: absentColumn,
		Key: d.target.renamed(d.found.key), Partial: d.target.renamed(d.columns.partial(d.found.updates)),
		Unfinished: transactions.unfinished,
	}
	if !d.found.lacksTime {
		log.Time = timeColumn
	}
	return log, nil
}
