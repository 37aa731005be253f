package iceberg

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"mergeinsert/internal/table"
)

// The numbers of applications and of states are table properties, since only those outlast the expiry of snapshots.
const (
	txnPrefix   = "mergeinsert.txn."
	statePrefix = "mergeinsert.state."
)

func isMark(property string) bool {
	return strings.HasPrefix(property, txnPrefix) || strings.HasPrefix(property, statePrefix)
}

func readMarks(properties map[string]string) (txns, states map[string]int64) {
	txns, states = map[string]int64{}, map[string]int64{}
	for property, text := range properties {
		number, err := strconv.ParseInt(text, 10, 64)
		if app, isTxn := strings.CutPrefix(property, txnPrefix); isTxn && err == nil {
			txns[app] = number
		} else if name, isState := strings.CutPrefix(property, statePrefix); isState && err == nil {
			states[name] = number
		}
	}
	return txns, states
}

func writeMarks(properties map[string]string, c *table.Commit) {
	for app, number := range c.Txns {
		properties[txnPrefix+app] = strconv.FormatInt(number, 10)
	}
	for name, number := range c.States {
		properties[statePrefix+name] = strconv.FormatInt(number, 10)
	}
}

func withoutMarks(properties map[string]string) map[string]string {
	others := maps.Clone(properties)
	maps.DeleteFunc(others, func(property, _ string) bool { return isMark(property) })
	return others
}

// noteKey is the field of a snapshot's summary that holds the note.
const noteKey = "mergeinsert.commit"

// note is what we record of a commit, beyond what Iceberg does.
type note struct {
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Metrics    map[string]int64  `json:"metrics,omitempty"`
	Message    string            `json:"message,omitempty"`
	Txns       map[string]int64  `json:"txns,omitempty"`
	States     map[string]int64  `json:"states,omitempty"`
	Fence      bool              `json:"fence,omitempty"`
	// Replaced has the old value, or null, of each property that the commit changed, and ReplacedSpec the id of the old
	// default partition spec.
	Replaced     map[string]*string `json:"replaced,omitempty"`
	ReplacedSpec *int               `json:"replaced-spec,omitempty"`
}

// newNote describes a commit that turns one metadata into another. Nothing came before that of a new table.
func newNote(c *table.Commit, before, after *metadata) *note {
	n := &note{
		Operation: c.Operation, Parameters: c.Parameters, Metrics: c.Metrics, Message: c.Message, Txns: c.Txns,
		States: c.States, Fence: c.Fence, Replaced: map[string]*string{},
	}
	for property, text := range before.Properties {
		if now, kept := after.Properties[property]; !kept || now != text {
			n.Replaced[property] = &text
		}
	}
	for property := range after.Properties {
		if _, old := before.Properties[property]; !old {
			n.Replaced[property] = nil
		}
	}
	if before.DefaultSpecID != after.DefaultSpecID {
		n.ReplacedSpec = &before.DefaultSpecID
	}
	return n
}

// noteOf returns nil for a snapshot of another engine.
func noteOf(s *snapshot) *note { return noteIn(s.summary()) }

func noteIn(summary map[string]string) *note {
	var n note
	if json.Unmarshal([]byte(summary[noteKey]), &n) != nil {
		return nil
	}
	return &n
}

func (n *note) String() string {
	text, _ := json.Marshal(n) // strings and numbers always marshal
	return string(text)
}

// undo takes the commit's changes out of metadata whose properties may be written to. A nil note has none.
func (n *note) undo(m *metadata) {
	if n == nil {
		return
	}
	for property, old := range n.Replaced {
		if old == nil {
			delete(m.Properties, property)
		} else {
			m.Properties[property] = *old
		}
	}
	if n.ReplacedSpec != nil {
		if _, kept := m.spec(*n.ReplacedSpec); kept {
			m.DefaultSpecID = *n.ReplacedSpec
		}
	}
}

// redefines reports whether the commit changed the settings or the partitioning.
func (n *note) redefines() bool {
	if n == nil {
		return false
	}
	for property := range n.Replaced {
		if !isMark(property) {
			return true
		}
	}
	return n.ReplacedSpec != nil
}
