package delta

import (
	"context"
	"strings"
	"time"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

// fenceParameter is how the commitInfo records table.Commit.Fence.
const fenceParameter = "deletesUncommittedFiles"

// Commit is the actions of one version. As the protocol has it, its timestamp is the in-commit one, or else the time
// of its file.
type Commit struct {
	table.Commit
	Protocol *Protocol
	Metadata *Metadata

	domains     []domain
	keepsRowIDs bool
	// txnID tells the commits of all writers apart.
	txnID string
	// inCommitTimestamp is in milliseconds, or zero.
	inCommitTimestamp int64
}

// ReadCommit reads one version; a missing one wraps fs.ErrNotExist.
func ReadCommit(ctx context.Context, store blob.Store, version int64) (*Commit, error) {
	info, err := store.Stat(ctx, commitName(version))
	if err != nil {
		return nil, err
	}
	return readCommit(ctx, store, logFile{name: info.Name, version: version, size: info.Size, modified: info.Modified})
}

func readCommit(ctx context.Context, store blob.Store, file logFile) (*Commit, error) {
	reader, err := openLogFile(ctx, store, file)
	if err != nil {
		return nil, err
	}
	defer closeReader(reader)
	commit, arena := file.emptyCommit(), &table.FileArena{}
	if err := readJSON(ctx, reader, file.name, func(a action) error { return commit.take(a, arena) }); err != nil {
		return nil, err
	}
	commit.Txns, commit.States = splitTxns(commit.Txns)
	if commit.Protocol != nil || commit.Metadata != nil {
		commit.Redefine = func(before table.Definition) (table.Definition, error) {
			return commit.redefine(definitionOf(before), store.Location())
		}
	}
	return commit, arena.Seal()
}

func (f logFile) emptyCommit() *Commit {
	return &Commit{Commit: table.Commit{Version: f.version, Timestamp: f.modified.Truncate(time.Millisecond).UTC()}}
}

func (c *Commit) take(a action, arena *table.FileArena) error {
	switch {
	case a.file != nil:
		file, err := arena.Keep(a.file.File, a.file.details)
		switch a.kind {
		case actionAdd:
			c.Adds = append(c.Adds, table.Change{File: file, DataChange: a.file.dataChange})
		case actionRemove:
			c.Removes = append(c.Removes, table.Change{File: file, DataChange: a.file.dataChange})
		default:
			c.ChangeFiles = append(c.ChangeFiles, file)
		}
		return err
	case a.metadata != nil:
		c.Metadata = a.metadata
	case a.protocol != nil:
		c.Protocol = a.protocol
	case a.domain != nil:
		c.domains = append(c.domains, *a.domain)
	case a.txn != nil:
		if c.Txns == nil {
			c.Txns = map[string]int64{}
		}
		c.Txns[a.txn.AppID] = a.txn.Version
	case a.info != nil:
		c.takeInfo(a.info)
	}
	return nil
}

func (c *Commit) takeInfo(info *jsonlite.Value) {
	c.Operation = strings.Clone(textOf(lookup(info, "operation")))
	c.Parameters = textMapOf(lookup(info, "operationParameters"))
	c.Fence = c.Parameters[fenceParameter] != ""
	c.Message = strings.Clone(textOf(lookup(info, "userMetadata")))
	c.txnID = strings.Clone(textOf(lookup(info, "txnId")))
	c.Metrics = map[string]int64{}
	for name, member := range members(lookup(info, "operationMetrics")) {
		if count, ok := integerOf(member); ok {
			c.Metrics[strings.Clone(name)] = count
		}
	}
	if millis, ok := integerOf(lookup(info, "inCommitTimestamp")); ok {
		c.inCommitTimestamp, c.Timestamp = millis, time.UnixMilli(millis).UTC()
	}
}

// redefine applies the protocol and the metadata of the commit to a definition.
func (c *Commit) redefine(before definition, location string) (table.Definition, error) {
	s := emptySnapshot()
	s.definition = before
	next, err := s.Advance(c)
	if err != nil {
		return table.Definition{}, err
	}
	return next.describe(location).Definition, nil
}
