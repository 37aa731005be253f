package table

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/google/uuid"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// A state is what a command remembers about a table between runs, out of sight of other readers. A commit sets it
// together with the rows. The log holds only a number for each state, which names a record in the state's folder.
// Records and the files that they list are never changed, so every version keeps its own state.

// StateFolder has a folder for each state. The name of a state is a plain word, such as "tombstones".
const StateFolder = reserved.Private + "/state"

const (
	stateRecordSuffix = ".state.json"
	// largestStateRecord is far above what belongs in a record rather than in its files.
	largestStateRecord = 16 << 20
)

// State is the content of a state. The zero State is that of one which was never set.
type State struct {
	// Value is small JSON, in a form that the state's owner chooses.
	Value json.RawMessage `json:"value,omitempty"`
	// Files come from Txn.CreateStateFile, in this commit or, if the state had them just before, in an earlier one.
	Files []StateFile `json:"files,omitempty"`
}

// StateFile is a file of a state.
type StateFile struct {
	// Name is its name in the store.
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// Equal reports whether two states that were read have the same content.
func (s State) Equal(other State) bool {
	return bytes.Equal(s.Value, other.Value) && slices.Equal(s.Files, other.Files)
}

// Decode reads the value of the state of this name into a pointer, which it leaves alone if there is no value.
func (s State) Decode(name string, into any) error {
	if len(s.Value) == 0 {
		return nil
	}
	if err := json.Unmarshal(s.Value, into); err != nil {
		return errs.Data.Errorf("the state %q of the table is damaged: %w; restore it from a backup", name, err)
	}
	return nil
}

// StateRecord is a state as it is stored.
type StateRecord struct {
	State
	// Previous names the record that this one replaced, which the versions before it still need, or is empty.
	Previous string `json:"previous,omitempty"`
}

// StateRecordName returns the name in the store of the record that a number in the log stands for.
func StateRecordName(state string, number int64) string {
	return fmt.Sprintf("%s/%s/%d%s", StateFolder, state, number, stateRecordSuffix)
}

// IsStateRecord reports whether a name in StateFolder is that of a record.
func IsStateRecord(name string) bool { return strings.HasSuffix(name, stateRecordSuffix) }

// ReadStateRecord reads a record. A missing or damaged one is errs.Data; a missing one wraps fs.ErrNotExist.
func ReadStateRecord(ctx context.Context, store blob.Store, name string) (record StateRecord, _ error) {
	text, err := blob.ReadFile(ctx, store, name, largestStateRecord)
	if errors.Is(err, fs.ErrNotExist) {
		return record, errs.Data.Errorf("the table remembers earlier runs in %s, but that %w; a vacuum removes it "+
			"from old versions, and a copy of the table must include %s", name, fs.ErrNotExist, StateFolder)
	} else if err != nil {
		return record, err
	}
	if err := json.Unmarshal(text, &record); err != nil {
		return record, errs.Data.Errorf("%s is damaged: %w; restore it from a backup", name, err)
	}
	return record, nil
}

// State reads a state as of this version. It asks nothing of the store if the state was never set.
func (t *Table) State(ctx context.Context, name string) (State, error) {
	recordName := t.stateRecordName(name)
	if recordName == "" {
		return State{}, nil
	}
	record, err := ReadStateRecord(ctx, t.Store, recordName)
	return record.State, err
}

// HasState reports whether a state was ever set.
func (t *Table) HasState(name string) bool { return t.stateRecordName(name) != "" }

func (t *Table) stateRecordName(state string) string {
	if t.Snapshot == nil || t.Snapshot.States[state] == 0 {
		return ""
	}
	return StateRecordName(state, t.Snapshot.States[state])
}

// CreateStateFile starts a file for a state, with an extension such as ".parquet". The caller closes it and lists
// it in SetState. Abort removes it.
func (x *Txn) CreateStateFile(state, extension string) (name string, _ blob.Writer, _ error) {
	name = fmt.Sprintf("%s/%s/%s%s", StateFolder, state, uuid.NewString(), extension)
	file, err := x.create(name)
	return name, file, err
}

// SetState replaces a state if the commit lands. A rival that sets the same state first makes it a conflict.
func (x *Txn) SetState(name string, state State) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.states[name] = state
}

// SetsState reports whether SetState was called.
func (x *Txn) SetsState() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.states) > 0
}

// writeStates stores the records of the states that were set, and returns their numbers.
func (x *Txn) writeStates() (map[string]int64, error) {
	const exactInFloat = 1 << 53 // some readers of logs pass numbers through a float64
	numbers := map[string]int64{}
	for name, state := range x.states {
		text, err := json.Marshal(StateRecord{state, x.table.stateRecordName(name)})
		if err != nil {
			return nil, fmt.Errorf("the state %q: %w", name, err)
		}
		if len(text) > largestStateRecord {
			return nil, errs.Unsupported.Errorf("the state %q takes more than %d MiB", name, largestStateRecord>>20)
		}
		numbers[name] = 1 + rand.Int64N(exactInFloat-1)
		file, err := x.create(StateRecordName(name, numbers[name]))
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(text); err != nil {
			return nil, err
		}
		if err := file.Close(); err != nil {
			return nil, err
		}
	}
	return numbers, nil
}
