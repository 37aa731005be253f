package guarantees

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

const columns = "id int64, p int64, hits int64"

type command func(context.Context, *datasettest.Dataset) error

// merge adds the hits of rows written as "[1,2,3] [4,5,6]" to those of the table.
func merge(rows string, changes ...func(*plan.Request)) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		request := d.Request(columns, strings.Fields(rows)...)
		request.WhenMatched = []plan.Clause{must.Get(plan.ParseClause("update set hits = target.hits + source.hits"))}
		for _, change := range changes {
			change(&request)
		}
		_, err := exec.Merge(ctx, d.Dataset, request)
		return err
	}
}

func deletingOthers(request *plan.Request) {
	request.WhenNotMatchedBySource = []plan.Clause{must.Get(plan.ParseClause("delete if p = 0"))}
}

// edit runs an append of rows, or an update or a delete if there are none.
func edit(e plan.Edit, rows string) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		request := plan.Request{Edit: &e}
		if rows != "" {
			request.Source = d.Request(columns, strings.Fields(rows)...).Source
		}
		_, err := exec.Merge(ctx, d.Dataset, request)
		return err
	}
}

func appendRows(rows, replaceWhere string) command {
	return edit(plan.Edit{Action: plan.Insert, ReplaceWhere: replaceWhere}, rows)
}

func doubleHits(where string) command {
	set := []plan.Assignment{{Column: "hits", Value: "2 * hits + 1"}}
	return edit(plan.Edit{Action: plan.Update, Set: set, Where: where}, "")
}

func deleteRows(where string) command { return edit(plan.Edit{Action: plan.Delete, Where: where}, "") }

func purge(where string) command {
	return edit(plan.Edit{Action: plan.Delete, Where: where, Purge: true, Force: true}, "")
}

func replaceGroups(rows string) command {
	return merge(rows, func(request *plan.Request) { request.WhenMatched, request.ReplaceBy = nil, []string{"p"} })
}

// fromInbox returns a command that adds the hits in the new files of a folder, which has a file for each row given.
func fromInbox(t *testing.T, format storage.TableFormat, rows ...string) func(maxFiles int) command {
	folder := t.TempDir()
	for i, row := range rows {
		must.Succeed(os.WriteFile(fmt.Sprintf("%s/%d.csv", folder, i), []byte("id,p,hits\n"+row+"\n"), 0o666))
	}
	return func(maxFiles int) command {
		return merge("", func(request *plan.Request) {
			request.Source, request.Inbox = plan.Source{Paths: []string{folder}}, &plan.Inbox{MaxFiles: maxFiles}
			request.Settings.TableFormat = format
		})
	}
}

func create(l layout) command {
	return merge("[1,0,0] [2,0,0] [3,0,0] [4,0,0] [5,0,0] [6,1,0]", func(request *plan.Request) {
		request.Settings = l.settings("p")
	})
}

func compact(sortBy ...string) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		_, err := d.Compact(ctx, storage.CompactOptions{SortBy: sortBy})
		return err
	}
}

func vacuum(ctx context.Context, d *datasettest.Dataset) error {
	_, err := d.Vacuum(ctx, storage.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
	return err
}

func restoreTo(version int64) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		_, err := d.Restore(ctx, storage.At{Version: &version})
		return err
	}
}

func set(ctx context.Context, d *datasettest.Dataset) error {
	_, err := d.Set(ctx, storage.SetOptions{Settings: storage.Settings{TargetFileSize: 64 << 20}})
	return err
}

func alter(options storage.AlterOptions) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		_, err := d.Alter(ctx, options)
		return err
	}
}

var (
	addColumn       = alter(storage.AlterOptions{Add: []storage.NamedValue{{Name: "note", Value: "string"}}})
	addCheck        = alter(storage.AlterOptions{Check: []storage.NamedValue{{Name: "counts", Value: "hits >= 0"}}})
	partitionByHits = alter(storage.AlterOptions{PartitionBy: []string{"hits"}, Rewrite: true})
)

func retypeHits(to string) command {
	return alter(storage.AlterOptions{Type: []storage.NamedValue{{Name: "hits", Value: to}}, Rewrite: true})
}

func zOrder(ctx context.Context, d *datasettest.Dataset) error {
	_, err := d.Compact(ctx, storage.CompactOptions{ZOrderBy: []string{"id", "hits"}, Where: "p = 0"})
	return err
}

func createIndex(ctx context.Context, d *datasettest.Dataset) error {
	_, err := d.CreateIndex(ctx, nil)
	return err
}

// updateIndex has work to do after loseSegments.
func updateIndex(ctx context.Context, d *datasettest.Dataset) error {
	_, err := d.UpdateIndexes(ctx, nil)
	return err
}

func verify(ctx context.Context, d *datasettest.Dataset) error {
	_, err := d.Verify(ctx)
	return err
}

func inTurn(commands ...command) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		for _, each := range commands {
			if err := each(ctx, d); err != nil {
				return err
			}
		}
		return nil
	}
}

// history makes an indexed table with so many versions: the first, an update, and then a small file each.
func history(l layout, versions int) command {
	commands := []command{create(l), createIndex, merge("[1,0,1]")}
	for id := range versions - 2 {
		commands = append(commands, merge(fmt.Sprintf("[%d,%d,1]", 100+id, id/6)))
	}
	return inTurn(commands...)
}

// after returns a copy of a store on which commands have run.
func after(t *testing.T, store *blobtest.Memory, commands ...command) *blobtest.Memory {
	t.Helper()
	store = store.Clone()
	if err := inTurn(commands...)(t.Context(), datasettest.On(t, store)); err != nil {
		t.Fatal(err)
	}
	return store
}

func loseSegments(t *testing.T, store *blobtest.Memory) *blobtest.Memory {
	for _, name := range store.Names() {
		if strings.HasSuffix(name, ".seg") {
			must.Succeed(store.Delete(t.Context(), name))
		}
	}
	return store
}

// contents returns the sorted rows of a table as one text, which is empty if there is no table.
func contents(t *testing.T, store *blobtest.Memory) string {
	isCommit := func(name string) bool { return strings.HasSuffix(name, ".json") && !table.IsStateRecord(name) }
	if !slices.ContainsFunc(store.Names(), isCommit) {
		return ""
	}
	return strings.Join(slices.Sorted(slices.Values(datasettest.On(t, store).Rows(storage.At{}))), " ")
}
