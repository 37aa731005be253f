package delta

import (
	"maps"
	"strings"
	"time"

	"mergeinsert/pkg/errs"
)

// The number of a state's record is the version of a txn action with a reserved application name. Every engine
// carries those through its commits and checkpoints. A property would make each rival conflict, and domain metadata
// needs a table feature.
const statePrefix = "mergeinsert/state/"

// txnTime returns the lastUpdated of a txn action that is written now. That of a state is the end of the year 9999,
// so that delta.setTransactionRetentionDuration never expires it.
func txnTime(app string, now time.Time) int64 {
	if strings.HasPrefix(app, statePrefix) {
		return time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC).UnixMilli()
	}
	return now.UnixMilli()
}

// splitTxns tells the txn actions of applications from those of states.
func splitTxns(actions map[string]int64) (txns, states map[string]int64) {
	txns, states = map[string]int64{}, map[string]int64{}
	for app, version := range actions {
		if name, isState := strings.CutPrefix(app, statePrefix); isState {
			states[name] = version
		} else {
			txns[app] = version
		}
	}
	return txns, states
}

// txnActions undoes splitTxns.
func (c *Commit) txnActions() map[string]int64 {
	actions := map[string]int64{}
	maps.Copy(actions, c.Txns)
	for name, number := range c.States {
		actions[statePrefix+name] = number
	}
	return actions
}

func checkTxnNames(txns map[string]int64) error {
	if _, states := splitTxns(txns); len(states) > 0 {
		return errs.Usage.Errorf("--txn: names that start with %q are reserved; choose another", statePrefix)
	}
	return nil
}
