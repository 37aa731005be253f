// Package following is what a table remembers of the other table that it follows.
package following

import (
	"context"
	"encoding/json"

	"mergeinsert/internal/table"
)

// StateName is the state of the table that holds its Position.
const StateName = "follow"

// Position is how far a table has followed another, and with which options.
type Position struct {
	ID         string `json:"id"`
	Version    int64  `json:"version"`
	Where      string `json:"where,omitempty"`
	SoftDelete string `json:"soft_delete,omitempty"`
}

// Load returns the position of a table, or nil if it follows none.
func Load(ctx context.Context, t *table.Table) (position *Position, _ error) {
	state, err := t.State(ctx, StateName)
	if err != nil {
		return nil, err
	}
	err = state.Decode(StateName, &position)
	return position, err
}

// Save makes the position part of a commit.
func (p *Position) Save(txn *table.Txn) error {
	value, err := json.Marshal(p)
	txn.SetState(StateName, table.State{Value: value})
	return err
}
