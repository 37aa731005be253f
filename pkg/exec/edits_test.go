package exec_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// modelCondition is a condition as text, and as code.
type modelCondition struct {
	text  string
	holds func(row) bool
}

var modelConditions = []modelCondition{
	{"ts > 4", func(r row) bool { return greater(r[colTime], 4) }},
	{"ts >= 0", func(r row) bool { return r[colTime] != null }},
	{"not (n = 3)", func(r row) bool { return r[colCount] != null && r[colCount] != 3 }},
	{"ts in (1, 2) or n is null", func(r row) bool {
		return r[colTime] == 1 || r[colTime] == 2 || r[colCount] == null
	}},
	{"p = 'x y'", func(r row) bool { return r[colPart] == 0 }},
	{"p != '..' and ts + n < 100", func(r row) bool {
		return r[colPart] != null && r[colPart] != 2 && greater(100, sum(r[colTime], r[colCount]))
	}},
	{"p is null", func(r row) bool { return r[colPart] == null }},
}

var modelAssignments = []struct {
	text  string
	apply func(row) row
}{
	{"n = n + 1", func(r row) row { r[colCount] = sum(r[colCount], 1); return r }},
	{"n = ts, ts = n", func(r row) row { r[colCount], r[colTime] = r[colTime], r[colCount]; return r }},
	{"p = 'é', v = null", func(r row) row { r[colPart], r[colValue] = 3, null; return r }},
}

// modelEdit is a request, with what it does to each row of the table and the rows that it adds.
type modelEdit struct {
	request plan.Request
	chosen  func(row) bool
	// update is nil if the chosen rows are deleted.
	update func(row) row
	source []row
	adds   bool
	// skipped counts the keys that --keys repeats.
	skipped int
}

// TestEditsEqualTheModel mixes append, update, delete, purge and --replace-by, on tables with and without a key.
func TestEditsEqualTheModel(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/2; seed++ {
		t.Run("seed="+strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, rand.New(rand.NewPCG(uint64(seed), 1)), formatOf(seed))
			if w.random.IntN(2) == 0 {
				w.step(0)
			} else {
				w.edit(w.drawAppend(), false)
			}
			for range 5 {
				w.edit(oneOf(w.random, w.drawAppend, w.drawRange, w.drawUpdate, w.drawDelete, w.drawByKey)(), true)
			}
		})
	}
}

func (w *world) drawAppend() modelEdit {
	return modelEdit{
		request: plan.Request{Edit: &plan.Edit{Action: plan.Insert}}, chosen: func(row) bool { return false },
		source: w.drawRows(oneOf(w.random, w.size, w.size/4, 1)), adds: true,
	}
}

func (w *world) drawRange() modelEdit {
	e, condition := w.drawAppend(), oneOf(w.random, modelConditions...)
	e.request.Edit.ReplaceWhere, e.request.AllowEmptySource, e.chosen = condition.text, true, condition.holds
	e.source = slices.DeleteFunc(e.source, func(r row) bool { return !condition.holds(r) })
	return e
}

func (w *world) drawSelection(action plan.Action) modelEdit {
	all := modelCondition{"", func(row) bool { return true }}
	condition := oneOf(w.random, append(slices.Clip(modelConditions), all)...)
	edit := &plan.Edit{Action: action, Where: condition.text, All: condition.text == ""}
	return modelEdit{request: plan.Request{Edit: edit}, chosen: condition.holds}
}

func (w *world) drawUpdate() modelEdit {
	e, set := w.drawSelection(plan.Update), oneOf(w.random, modelAssignments...)
	e.request.Edit.Set, e.update = must.Get(plan.ParseAssignments(set.text)), set.apply
	return e
}

func (w *world) drawDelete() modelEdit {
	e, purges := w.drawSelection(plan.Delete), w.random.IntN(3) == 0
	e.request.Edit.Purge, e.request.Edit.Force = purges, purges
	return e
}

// drawByKey returns --replace-by, or delete --keys.
func (w *world) drawByKey() modelEdit {
	e := modelEdit{source: w.drawRows(oneOf(w.random, w.size/4, 2)), adds: w.random.IntN(2) == 0}
	m := modelMerge{keyColumns: oneOf(w.random, w.keyColumns, []int{colKey2, colTime}), nullsMatch: e.adds}
	var on []string
	for _, column := range m.keyColumns {
		on = append(on, columnNames[column])
	}
	keys := map[[2]int]bool{}
	for _, r := range e.source {
		key, joins := m.keyOf(r)
		if keys[key] && !e.adds {
			e.skipped++
		}
		keys[key] = joins
	}
	e.chosen = func(r row) bool { key, _ := m.keyOf(r); return keys[key] }
	if purges := w.random.IntN(2) == 0; e.adds {
		e.request.ReplaceBy = on
	} else {
		e.request.On, e.request.Edit = on, &plan.Edit{Action: plan.Delete, Purge: purges, Force: purges}
	}
	e.request.UseIndex = oneOf(w.random, plan.UseIndexAlways, plan.UseIndexAuto)
	return e
}

func (e modelEdit) run(before []row) (after []row, counts string) {
	var inserted, updated, deleted int
	for _, r := range before {
		switch {
		case !e.chosen(r):
			after = append(after, r)
		case e.update != nil:
			after, updated = append(after, e.update(r)), updated+1
		default:
			deleted++
		}
	}
	if e.adds {
		after, inserted = append(after, e.source...), len(e.source)
	}
	return after, fmt.Sprint(inserted, updated, deleted, e.skipped)
}

func (w *world) edit(e modelEdit, tableExists bool) {
	limits := memlimit.Limits{
		MemPoolSize: oneOf[int64](w.random, memlimit.MinMemPoolSize, 0), Threads: oneOf(w.random, 1, 2, 4),
		BatchSize: oneOf(w.random, 1+w.size/100, 7+w.size/30, 0),
	}
	w.Logf("%d rows, %+v, %+v, replace by %v", len(e.source), limits, e.request.Edit, e.request.ReplaceBy)
	request := func() plan.Request {
		r := e.request
		r.Settings = w.settings
		if e.source != nil {
			r.Source = w.source(e.source, []int{colKey, colKey2, colTime, colCount, colValue, colPart}, tableExists)
		}
		return r
	}
	dataset, before := openStore(w, w.store, storage.Options{Limits: limits}), w.text(w.rows)
	after, counts := e.run(w.rows)
	w.rows = after
	if w.random.IntN(3) == 0 {
		analysis := must.Get(exec.Analyze(w.Context(), dataset, request(), oneOf(w.random, 0, 3)))
		if got := countsOf(&analysis.Result); got != counts {
			w.Fatalf("a dry run counts %s, want %s", got, counts)
		}
	}
	result := merge(w, dataset, request())
	if countsOf(result) != counts || result.PeakPoolBytes > memlimit.MinMemPoolSize && limits.MemPoolSize > 0 {
		w.Fatalf("got %+v, want the counts %s", result, counts)
	}
	arrowtest.EqualUnordered(w, scan(w, dataset), w.text(w.rows))
	if *w.settings.ChangeFeed && result.Committed && result.Purge == nil {
		arrowtest.EqualUnordered(w, w.replay(dataset, result.Version, before), w.text(w.rows))
	}
}

func appending(source plan.Source) plan.Request {
	return plan.Request{Source: source, Edit: &plan.Edit{Action: plan.Insert}}
}

func TestFilesThatArePrunedOrMatchWholeAreNotRead(t *testing.T) {
	store := blobtest.NewMemory()
	dataset := openStore(t, store, storage.Options{})
	var unread []string
	for low := int64(0); low < 400; low += 100 {
		request, before := appending(from(sequence(t, low, low+100, 1, 0))), store.Names()
		request.Settings.ChangeFeed = new(true)
		merge(t, dataset, request)
		for _, name := range store.Names() {
			if table.IsOurFile(name) && !slices.Contains(before, name) && low != 200 {
				unread = append(unread, name)
			}
		}
	}
	for _, name := range unread {
		must.Succeed(store.Put(t.Context(), name, strings.NewReader("unreadable")))
	}
	for _, c := range []struct {
		where            string
		deleted, scanned int
	}{{"id < 200", 200, 0}, {"id between 250 and 259", 10, 1}} {
		result := merge(t, dataset, plan.Request{Edit: &plan.Edit{Action: plan.Delete, Where: c.where}})
		if int(result.Deleted) != c.deleted || result.FilesScanned != c.scanned {
			t.Errorf("%s gave %+v", c.where, result)
		}
	}
}

func TestAppendsNeverConflict(t *testing.T) {
	const writers, each = 6, 5
	dataset := inMemory(t)
	merge(t, dataset, appending(from(sequence(t, 0, 10, 1, 0))))
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range each {
				request := appending(from(sequence(t, 0, 10, 1, 0)))
				request.Retry = &plan.Retry{}
				if _, err := exec.Merge(t.Context(), dataset, request); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if rows := len(scan(t, dataset)); rows != 10*(1+writers*each) {
		t.Errorf("there are %d rows", rows)
	}
}
