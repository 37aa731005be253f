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
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
)

// SetOptions are the changes to what a dataset remembers. A zero field changes nothing.
type SetOptions struct {
	Key []string
	// Settings cannot change PartitionBy, which [Dataset.Alter] does.
	Settings Settings
	// Enable names Delta table features, such as timestampNtz, or an Iceberg format version: v2 or v3.
	Enable []string
	// Property sets table properties, and Unset removes them. Those that the format knows are checked.
	Property map[string]string
	Unset    []string
	// ResetTxn changes the numbers that applications have committed, also to lower ones or to NoTxn.
	ResetTxn []TxnMark
}

// NoTxn is the number of an application that has committed none.
const NoTxn = -1

// SetResult is the outcome of [Dataset.Set].
type SetResult struct {
	Version int64 `json:"version"`
	// Committed is false if the dataset was already as asked.
	Committed bool `json:"committed"`
	// Changed has the table properties that got a new value.
	Changed map[string]string `json:"changed"`
	// Removed names the properties that are gone.
	Removed  []string `json:"removed"`
	Protocol Protocol `json:"protocol"`
	// FormatVersion is Iceberg's, and 0 for Delta.
	FormatVersion int `json:"format_version"`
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
		txns, err := options.txns(t)
		if err != nil {
			return nil, err
		}
		return commitDefinition(ctx, t, draft, txns)
	})
}

func (o SetOptions) draft(t *table.Table) (*table.Table, error) {
	if err := formats.CheckChoice(t, formats.Format(o.Settings.TableFormat)); err != nil {
		return nil, err
	}
	definition, err := t.Editor.WithFeatures(o.Enable)
	if err != nil {
		return nil, err
	}
	enabled, err := t.Redefined(definition)
	if err != nil {
		return nil, err
	}
	settings, given := enabled.Settings, o.Settings
	if given.PartitionBy != nil && !enabled.IsPartitionedBy(given.PartitionBy) {
		return nil, errs.Usage.Errorf("--partition-by is no setting; change it with \"mergeinsert alter\"")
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
	draft, err := enabled.WithSettings(settings)
	if err != nil || len(o.Property)+len(o.Unset) == 0 {
		return draft, err
	}
	return draft.WithProperties(o.Property, o.Unset)
}

// txns returns the numbers that change.
func (o SetOptions) txns(t *table.Table) (map[string]int64, error) {
	txns := map[string]int64{}
	for _, mark := range o.ResetTxn {
		last, found := t.Snapshot.Txns[mark.App]
		switch {
		case !found:
			known := slices.Sorted(maps.Keys(t.Snapshot.Txns))
			return nil, errs.Usage.Errorf("--reset-txn: %q has committed no number; the applications that have are: %s",
				mark.App, cmp.Or(strings.Join(known, ", "), "none"))
		case mark.Version < NoTxn:
			return nil, errs.Usage.Errorf("--reset-txn: %q cannot have the number %d", mark.App, mark.Version)
		case last != mark.Version:
			txns[mark.App] = mark.Version
		}
	}
	return txns, nil
}

func commitDefinition(ctx context.Context, t, draft *table.Table, txns map[string]int64) (*SetResult, error) {
	result := &SetResult{
		Version: t.Snapshot.Version, Changed: maps.Clone(draft.Properties), Removed: []string{},
		Protocol: protocolOf(draft.Protocol), ShutsOut: draft.Editor.ShutsOut(t.Definition),
		FormatVersion: formats.VersionOf(draft),
	}
	for _, name := range slices.Sorted(maps.Keys(t.Properties)) {
		if text, kept := draft.Properties[name]; !kept {
			result.Removed = append(result.Removed, name)
		} else if text == t.Properties[name] {
			delete(result.Changed, name)
		}
	}
	if len(result.Changed)+len(result.Removed)+len(txns) == 0 && result.ShutsOut == "" {
		return result, nil
	}
	properties, _ := json.Marshal(result.Changed) // strings always marshal
	txn := draft.Begin(ctx, true)
	defer txn.Abort()
	after, err := txn.Commit(table.Commit{
		Operation: "SET TBLPROPERTIES", Parameters: map[string]string{"properties": string(properties)},
		Txns: txns,
	}, nil)
	if err != nil {
		return nil, err
	}
	result.Version, result.Committed = after.Snapshot.Version, true
	return result, nil
}
