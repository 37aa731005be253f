package table

import (
	"fmt"
	"math/big"
	"slices"
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/pkg/errs"
)

// Identity is a column of 64-bit integers in which new rows get Start, Start+Step and so on.
type Identity struct {
	Column      int
	Start, Step int64
	// Last is the high-water mark: new values lie beyond it. It is nil before the first.
	Last *int64
	// TakesGiven is set if an insert may bring its own value.
	TakesGiven bool
}

// Beyond reports whether one value comes after another.
func (id Identity) Beyond(v, other int64) bool { return v != other && v > other == (id.Step > 0) }

// at returns the value so many steps from the start, unless that overflows.
func (id Identity) at(steps *big.Int) (int64, bool) {
	v := new(big.Int).Mul(steps, big.NewInt(id.Step))
	return v.Add(v, big.NewInt(id.Start)).Int64(), v.IsInt64()
}

// stepsTo returns how many whole steps lie between the start and a value that is not before it, and whether the
// last of them ends at the value.
func (id Identity) stepsTo(v int64) (steps *big.Int, exact bool) {
	distance := new(big.Int).Sub(big.NewInt(v), big.NewInt(id.Start))
	steps, rest := new(big.Int).QuoRem(distance, big.NewInt(id.Step), new(big.Int))
	return steps, rest.Sign() == 0
}

// Numbering hands out the identity values of one commit. The commit records the last of them in the definition, so it
// conflicts with any rival that handed out the same. It is safe for concurrent use.
type Numbering struct {
	columns *arrow.Schema

	mu       sync.Mutex
	counters []counter
}

type counter struct {
	Identity
	moved bool
	// spans has the first and the last of each run of values that was handed out, in order.
	spans [][2]int64
}

// NewNumbering continues the identity columns of the table.
func (t *Table) NewNumbering() *Numbering {
	n := &Numbering{columns: t.layout.logical}
	for _, identity := range t.Identities {
		n.counters = append(n.counters, counter{Identity: identity})
	}
	return n
}

// IsIdentity reports whether the table numbers a column.
func (t *Table) IsIdentity(column int) bool {
	return slices.ContainsFunc(t.Identities, func(id Identity) bool { return id.Column == column })
}

// Fill replaces the nulls in the identity columns of new rows. A value that may not be given is errs.Data, and wraps
// a *cast.RowError.
func (n *Numbering) Fill(row []arrow.Array) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i := range n.counters {
		c := &n.counters[i]
		given := row[c.Column].(*array.Int64)
		err := c.admit(given)
		if err == nil && given.NullN() > 0 {
			row[c.Column], err = c.fill(given)
		}
		if err != nil {
			return errs.Data.Errorf("identity column %q: %w", n.columns.Field(c.Column).Name, err)
		}
	}
	return nil
}

// admit checks the values that rows bring, and moves the mark past them, so that none is handed out later.
func (c *counter) admit(given *array.Int64) error {
	for row, v := range given.Int64Values() {
		switch {
		case given.IsNull(row):
		case !c.TakesGiven:
			return &cast.RowError{Row: row, Value: fmt.Sprint(v),
				Reason: "cannot be inserted, as the column is GENERATED ALWAYS; leave it out with --exclude"}
		case c.handedOut(v):
			return &cast.RowError{Row: row, Value: fmt.Sprint(v),
				Reason: "has just been generated for another row; insert the rows that have a value first"}
		case !c.Beyond(c.Start, v) && (c.Last == nil || c.Beyond(v, *c.Last)):
			c.Last, c.moved = new(v), true
		}
	}
	return nil
}

func (c *counter) handedOut(v int64) bool {
	i := sort.Search(len(c.spans), func(i int) bool { return !c.Beyond(v, c.spans[i][1]) })
	if i == len(c.spans) || c.Beyond(c.spans[i][0], v) {
		return false
	}
	_, exact := c.stepsTo(v)
	return exact
}

func (c *counter) fill(given *array.Int64) (arrow.Array, error) {
	steps := new(big.Int)
	if c.Last != nil && !c.Beyond(c.Start, *c.Last) {
		steps, _ = c.stepsTo(*c.Last)
		steps.Add(steps, big.NewInt(1))
	}
	next, _ := c.at(steps)
	last, fits := c.at(steps.Add(steps, big.NewInt(int64(given.NullN()-1))))
	if !fits {
		return nil, fmt.Errorf("the values for %d more rows would overflow a 64-bit integer", given.NullN())
	}
	c.Last, c.moved, c.spans = &last, true, append(c.spans, [2]int64{next, last})
	values := make([]int64, given.Len())
	for row := range values {
		if given.IsValid(row) {
			values[row] = given.Value(row)
		} else {
			values[row], next = next, next+c.Step
		}
	}
	return batch.Parts{Values: arrow.GetBytes(values)}.Array(arrow.PrimitiveTypes.Int64, len(values)), nil
}

// mark returns the high-water mark to record. Other writers add the step to it, so a value that was given is rounded
// on to one of the column's own.
func (c *counter) mark() int64 {
	steps, exact := c.stepsTo(*c.Last)
	if rounded, fits := c.at(steps.Add(steps, big.NewInt(1))); fits && !exact {
		return rounded
	}
	return *c.Last
}

// KeepIdentities takes the identity columns out of the new values of updated rows. It refuses one that is neither
// null nor the old value with errs.Data, which wraps a *cast.RowError.
func (t *Table) KeepIdentities(values, old []arrow.Array) error {
	for _, identity := range t.Identities {
		given := values[identity.Column]
		if given == nil {
			continue
		}
		values[identity.Column] = nil
		distinct := make([]bool, given.Len())
		batch.MarkDistinct(given, old[identity.Column], distinct)
		for row := range distinct {
			if distinct[row] && given.IsValid(row) {
				return errs.Data.Errorf("identity column %q: %w", t.layout.logical.Field(identity.Column).Name,
					&cast.RowError{Row: row, Value: batch.Format(given, row), Reason: fmt.Sprintf(
						"cannot replace %s, as an identity never changes; do not set the column, or --exclude it",
						batch.Format(old[identity.Column], row))})
			}
		}
	}
	return nil
}

// RecordNumbering has the commit move the high-water marks. Every new row must have been filled.
func (x *Txn) RecordNumbering(n *Numbering) {
	for _, c := range n.counters {
		if c.moved {
			x.definition = x.definition.Editor.WithLastIdentity(c.Column, c.mark())
		}
	}
}
