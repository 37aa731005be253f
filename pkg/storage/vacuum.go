package storage

import (
	"context"
	"time"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/upkeep/vacuum"
	"mergeinsert/pkg/errs"
)

// VacuumOptions are the choices for [Dataset.Vacuum].
type VacuumOptions struct {
	// Retain is how far back versions stay readable. Nil is the table's own retention: 168 hours, unless its
	// delta.deletedFileRetentionDuration says otherwise. In Iceberg it is history.expire.max-snapshot-age-ms, or 120
	// hours.
	Retain *time.Duration
	// Force allows a shorter time than the table's.
	Force bool
	// DryRun only reports.
	DryRun bool
}

// VacuumResult is the outcome of [Dataset.Vacuum]. Names are relative to the dataset.
type VacuumResult struct {
	DryRun        bool    `json:"dry_run"`
	RetainSeconds float64 `json:"retain_seconds"`
	// Deleted are the files that were deleted, or would be.
	Deleted      []string `json:"deleted"`
	FilesDeleted int      `json:"files_deleted"`
	BytesDeleted int64    `json:"bytes_deleted"`
	// Unknown are files and links that no log names and that are not ours. They are left alone.
	Unknown []string `json:"unknown"`
}

// Vacuum deletes what no retained version needs: data, deletion vector and change files, the leftovers of merges
// that died, dead index segments and expired log files. It is safe beside running merges: before it deletes a recent
// file that one may yet commit, it commits an empty version that makes such a merge start again.
func (d *Dataset) Vacuum(ctx context.Context, options VacuumOptions) (_ *VacuumResult, err error) {
	defer audience.WordError(ctx, &err)
	ctx, t, err := d.open(ctx, At{})
	if err != nil {
		return nil, err
	}
	defer t.Close()
	retain, err := options.retention(t.Retention)
	if err != nil {
		return nil, err
	}
	report, err := vacuum.Run(ctx, t, retain, options.DryRun)
	if err != nil {
		return nil, err
	}
	return &VacuumResult{
		DryRun: options.DryRun, RetainSeconds: retain.Seconds(),
		Deleted: report.Deleted, FilesDeleted: len(report.Deleted), BytesDeleted: report.Bytes, Unknown: report.Unknown,
	}, nil
}

func (o VacuumOptions) retention(ofTable time.Duration) (time.Duration, error) {
	switch {
	case o.Retain == nil:
		return ofTable, nil
	case *o.Retain < 0:
		return 0, errs.Usage.Errorf("--retain must not be negative")
	case *o.Retain < ofTable && !o.Force:
		return 0, errs.Usage.Errorf("--retain %v is shorter than the dataset's %vh, and may delete files that "+
			"readers still use; add --force to do it anyway",
			*o.Retain, ofTable.Hours())
	}
	return *o.Retain, nil
}
