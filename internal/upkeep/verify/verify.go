// Package verify reads all of a table and reports what is wrong with it.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const mostProblems = 1000

// Report is what a check found.
type Report struct {
	// Version is -1 if the log is too damaged to tell.
	Version int64
	Files   int
	// Rows are the live rows that could be read.
	Rows     int64
	Problems []Problem
	// Omitted counts the problems past the most that are listed.
	Omitted int
}

// Problem is one thing that is wrong, in a file or folder of the store.
type Problem struct{ File, Message string }

type checker struct {
	table *table.Table

	mu     sync.Mutex
	report Report
}

// Table checks the latest version. Damage goes into the report; an error means that the check could not be made.
func Table(ctx context.Context, store blob.Store, pool *memlimit.Pool) (*Report, error) {
	return table.Retry(ctx, func() (*Report, error) { return checkLatest(ctx, store, pool) })
}

func checkLatest(ctx context.Context, store blob.Store, pool *memlimit.Pool) (*Report, error) {
	c := &checker{report: Report{Version: -1}}
	t, err := formats.Open(ctx, store, pool, table.At{})
	if err != nil {
		if errors.Is(err, table.ErrNoTable) || c.note(formats.LogFolder(ctx, store), err) != nil {
			return nil, err
		}
		return &c.report, nil
	}
	defer t.Close()
	c.table, c.report.Version, c.report.Files = t, t.Snapshot.Version, len(t.Files())
	for _, check := range []func(context.Context) error{c.checkLog, c.checkFiles, c.checkStates, c.checkIndexes} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(c.report.Problems, func(a, b Problem) int { return cmp.Compare(a.File, b.File) })
	return &c.report, nil
}

func (c *checker) checkIndexes(ctx context.Context) error {
	problems, err := keyindex.Load(ctx, c.table).Verify(ctx)
	for _, problem := range problems {
		c.problemf(keyindex.Folder, "%s", problem)
	}
	if err != nil && errs.KindOf(err) == errs.Data && len(c.report.Problems) > 0 {
		return nil // it met a damaged data file, which is listed
	}
	return c.note(keyindex.Folder, err)
}

// note lists an error that tells of damage, and returns any other.
func (c *checker) note(file string, err error) error {
	if err == nil || errs.KindOf(err) != errs.Data {
		return err
	}
	c.problemf(file, "%v", err)
	return nil
}

func (c *checker) problemf(file, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.report.Problems) == mostProblems {
		c.report.Omitted++
		return
	}
	c.report.Problems = append(c.report.Problems, Problem{file, fmt.Sprintf(format, args...)})
}

// nameOf returns the name of a file in the store, or its logged path if it has none.
func (c *checker) nameOf(file *table.File) string {
	name, err := c.table.Log.Resolve(file.Path)
	if err != nil {
		return file.Path
	}
	return name
}
