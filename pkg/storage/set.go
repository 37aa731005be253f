package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// SetOptions are the changes to what a dataset remembers. A zero field changes nothing.
type SetOptions struct {
	Key []string
	// Settings cannot change PartitionBy.
	Settings Settings
	// Enable names Delta table features, such as timestampNtz or inCommitTimestamp.
	Enable []string
}

// SetResult is the outcome of [Dataset.Set].
type SetResult struct {
	Version int64 `json:"version"`
	// Committed is false if the dataset was already as asked.
	Committed bool `json:"committed"`
	// Changed has the table properties that got a new value.
	Changed  map[string]string `json:"changed"`
	Protocol Protocol          `json:"protocol"`
	// ShutsOut says, after an upgrade of the protocol, which programs can no longer use the dataset.
	ShutsOut string `json:"shuts_out"`
}

// Set changes the key, the settings or the features of a dataset, and upgrades its protocol as far as they need.
func (d *Dataset) Set(ctx context.Context, options SetOptions) (_ *SetResult, err error) {
	defer audience.WordError(ctx, &err)
	return onLatest(ctx, d, func(ctx context.Context, t *table.Table) (*SetResult, error) {
		if err := t.Refuses.Upkeep; err != nil {
			return nil, err
		}
		draft, err := options.draft(t)
		if err != nil {
			return nil, err
		}
		return commitDefinition(ctx, t, draft)
	})
}

func (o SetOptions) draft(t *table.Table) (*table.Table, error) {
	definition, err := t.Editor.WithFeatures(o.Enable)
	if err != nil {
		return nil, err
	}
	enabled, err := t.Redefined(definition)
	if err != nil {
		return nil, err
	}
	settings, given := enabled.Settings, o.Settings
	if given.PartitionBy != nil && !slices.EqualFunc(given.PartitionBy, settings.PartitionBy, strings.EqualFold) {
		return nil, errs.Usage.Errorf("--partition-by cannot be changed; merge the dataset into a new one")
	}
	switch given.WriteMode {
	case "": // allowing deletion vectors is not choosing them
		settings.DeletionVectors = t.Settings.DeletionVectors
	case Rewrite, DeletionVectors:
		settings.DeletionVectors = given.WriteMode == DeletionVectors
	default:
		hint := names.Hint([]string{string(Rewrite), string(DeletionVectors)}, string(given.WriteMode))
		return nil, errs.Usage.Errorf("--write-mode %q is not known; %s", given.WriteMode, hint)
	}
	if len(o.Key) > 0 {
		settings.Key = o.Key
	}
	if given.ChangeFeed != nil {
		settings.ChangeFeed = *given.ChangeFeed
	}
	settings.Compression = cmp.Or(given.Compression, settings.Compression)
	settings.TargetFileSize = cmp.Or(given.TargetFileSize, settings.TargetFileSize)
	return enabled.WithSettings(settings)
}

func commitDefinition(ctx context.Context, t, draft *table.Table) (*SetResult, error) {
	result := &SetResult{
		Version: t.Snapshot.Version, Changed: maps.Clone(draft.Properties),
		Protocol: protocolOf(draft.Protocol), ShutsOut: draft.Editor.ShutsOut(t.Definition),
	}
	maps.DeleteFunc(result.Changed, func(name, text string) bool { return t.Properties[name] == text })
	if len(result.Changed) == 0 && result.ShutsOut == "" {
		return result, nil
	}
	properties, _ := json.Marshal(result.Changed) // strings always marshal
	txn := draft.Begin(ctx, true)
	defer txn.Abort()
	after, err := txn.Commit(table.Commit{
		Operation: "SET TBLPROPERTIES", Parameters: map[string]string{"properties": string(properties)},
	}, nil)
	if err != nil {
		return nil, err
	}
	result.Version, result.Committed = after.Snapshot.Version, true
	return result, nil
}
