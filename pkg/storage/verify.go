package storage

import (
	"context"

	"github.com/dustin/go-humanize/english"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/upkeep/verify"
	"mergeinsert/pkg/errs"
)

// VerifyReport is what a check of a dataset found.
type VerifyReport struct {
	// Version is the version that was checked, or -1 if the log is too damaged to tell.
	Version int64 `json:"version"`
	Files   int   `json:"files"`
	// Rows counts the rows of the files that could be read.
	Rows int64 `json:"rows"`
	// Problems are in the order of their files. OmittedProblems more were found but are not listed.
	Problems        []Problem `json:"problems"`
	OmittedProblems int       `json:"omitted_problems"`
}

// Problem is one thing that is wrong with a dataset.
type Problem struct {
	// File is a file or folder, relative to the dataset.
	File    string `json:"file"`
	Message string `json:"message"`
}

// Verify reads the log, every page of every live file, the deletion vectors and the indexes. It checks that
// statistics are true bounds, and that the remembered key is unique. If anything is wrong, it returns both the report
// and an errs.Data error. After any other error there is no report.
func (d *Dataset) Verify(ctx context.Context) (_ *VerifyReport, err error) {
	defer audience.WordError(ctx, &err)
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return nil, err
	}
	found, err := verify.Table(ctx, d.place.Store, pool)
	if err != nil {
		return nil, err
	}
	report := &VerifyReport{
		Version: found.Version, Files: found.Files, Rows: found.Rows, Problems: []Problem{},
		OmittedProblems: found.Omitted,
	}
	for _, problem := range found.Problems {
		report.Problems = append(report.Problems, Problem(problem))
	}
	if len(report.Problems) == 0 {
		return report, nil
	}
	first := report.Problems[0]
	return report, errs.Data.Errorf("%s has %s, the first in %s: %s",
		d.Location(), english.Plural(len(report.Problems)+report.OmittedProblems, "problem", ""), first.File,
		first.Message)
}
