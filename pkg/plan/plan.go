package plan

import "mergeinsert/pkg/memlimit"

// Plan is how a request runs against one version of a dataset.
type Plan struct {
	Dataset string `json:"dataset"`
	// Version is the version that the merge reads, or -1 if it creates the dataset.
	Version int64           `json:"version"`
	Engine  Engine          `json:"engine"`
	Limits  memlimit.Limits `json:"limits"`
	// Threads is how many the command may use. If the pool has room for fewer in some steps, Limits.Threads says how
	// many, and PoolForAllThreads is the size of a pool that has room for all; else that is 0.
	Threads           int       `json:"threads"`
	PoolForAllThreads int64     `json:"pool_for_all_threads"`
	Root              *Operator `json:"plan,omitempty"`
	// SQL is what the Spark engine sends.
	SQL []string `json:"sql,omitempty"`
}

// Operator is one step of a plan.
type Operator struct {
	// Name is one of Commit, Write, Clauses, Fold, HashJoin, Dedupe, Source, Union, KeyScan and IndexLookup.
	// A plan without a join has a Scan in place of KeyScan.
	Name string `json:"operator"`
	// Details are lines for people; their wording may change.
	Details []string `json:"details,omitempty"`
	// Columns are the columns that the operator reads.
	Columns []string `json:"columns,omitempty"`
	// Files says which of the table's files a leaf reads.
	Files *Files `json:"files,omitempty"`
	// Actual is set once the operator has run.
	Actual *Actual     `json:"actual,omitempty"`
	Inputs []*Operator `json:"inputs,omitempty"`
}

// Files counts the files that a leaf answers for, and those that it leaves out for each reason.
type Files struct {
	Total               int `json:"total"`
	Read                int `json:"read"`
	PrunedByPartition   int `json:"pruned_by_partition"`
	PrunedByKeyRange    int `json:"pruned_by_key_range"`
	PrunedByTargetWhere int `json:"pruned_by_target_where"`
	// MatchedWhole counts the files whose statistics show that every row meets the condition. They are not scanned.
	MatchedWhole int `json:"matched_whole"`
}

// Actual is what an operator did.
type Actual struct {
	Rows        int64   `json:"rows"`
	Seconds     float64 `json:"seconds"`
	MemoryBytes int64   `json:"memory_bytes"`
	SpillBytes  int64   `json:"spill_bytes"`
}

// Find returns the first operator of this name, from the root down, or nil.
func (p *Plan) Find(name string) *Operator { return p.Root.find(name) }

func (o *Operator) find(name string) *Operator {
	if o == nil || o.Name == name {
		return o
	}
	for _, input := range o.Inputs {
		if found := input.find(name); found != nil {
			return found
		}
	}
	return nil
}
