package delta

import (
	"context"
	"strings"
	"time"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
)

// Commit is the actions of one version.
type Commit struct {
	// Version and Timestamp are set on a commit that was read or has landed. As the protocol has it, the timestamp is
	// the in-commit one, or else the time of the commit's file.
	Version   int64
	Timestamp time.Time

	Operation  string
	Parameters map[string]string
	Metrics    map[string]int64

	Protocol *Protocol
	Metadata *Metadata
	Txns     map[string]int64
	Adds     []Change
	Removes  []Change
	// ChangeFiles are the cdc actions.
	ChangeFiles []*File

	domains []domain
	// txnID tells the commits of all writers apart.
	txnID string
	// inCommitTimestamp is in milliseconds, or zero.
	inCommitTimestamp int64
}

// Change is a file that a commit adds or removes.
type Change struct {
	*File
	DataChange bool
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
	commit, shelf := file.emptyCommit(), &Shelf{}
	if err := readJSON(ctx, reader, file.name, func(a action) error { return commit.take(a, shelf) }); err != nil {
		return nil, err
	}
	return commit, shelf.Seal()
}

func (f logFile) emptyCommit() *Commit {
	return &Commit{Version: f.version, Timestamp: f.modified.Truncate(time.Millisecond).UTC()}
}

func (c *Commit) take(a action, shelf *Shelf) error {
	switch {
	case a.file != nil:
		file, err := shelf.keep(a.file)
		switch a.kind {
		case actionAdd:
			c.Adds = append(c.Adds, Change{file, a.file.dataChange})
		case actionRemove:
			c.Removes = append(c.Removes, Change{file, a.file.dataChange})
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
