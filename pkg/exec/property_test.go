package exec_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/render"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

var (
	seeds     = flag.Int("seeds", 120, "how many seeds the property test runs")
	firstSeed = flag.Int("first-seed", 0, "the first of them")
)

// TestMergesEqualTheModel runs a few merges on each of many tables, and varies all that must not change the rows.
func TestMergesEqualTheModel(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run("seed="+strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, rand.New(rand.NewPCG(uint64(seed), 0)), formatOf(seed))
			for step := range 4 {
				w.step(step)
			}
		})
	}
}

// world is a table and its model.
type world struct {
	*testing.T
	random   *rand.Rand
	store    *blobtest.Memory
	settings storage.Settings
	// domains has, for each column, the values that the numbers of the model stand for; texts has them as JSON.
	domains    [modelColumns]arrow.Array
	texts      [modelColumns][]string
	keyColumns []int
	index      string
	size       int
	rows       []row
}

var columnNames = [modelColumns]string{"k", "k2", "ts", "n", "v", "p"}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newWorld(t *testing.T, random *rand.Rand, format storage.TableFormat) *world {
	w := &world{T: t, random: random, store: blobtest.NewMemory(), size: oneOf(random, 5, 40, 300, 300, 5000)}
	w.keyColumns = oneOf(random, []int{colKey}, []int{colKey}, []int{colKey, colKey2}, []int{colPart, colKey})
	w.index = oneOf(random, "none", "full", "partial", "damaged")
	w.settings = storage.Settings{
		WriteMode: oneOf(random, writeModes...), ChangeFeed: new(random.IntN(2) == 0),
		PartitionBy: oneOf(random, nil, nil, []string{"p"}), TargetFileSize: oneOf[int64](random, 0, 16<<10),
	}
	if format != storage.Delta {
		w.settings.TableFormat, w.settings.ChangeFeed = format, new(false)
		w.settings.PartitionBy = oneOf(random, nil, []string{"p"}, []string{"bucket(3,k2)", "truncate(4,ts)"},
			[]string{"truncate(1,p)"})
	}
	counting := sequence(t, 0, 1000, 1, 0).Column(0)
	w.domains = [modelColumns]arrow.Array{
		w.keyDomain(), arrowtest.Array(t, "string", `["","a","a\u0000","b"]`), counting, counting,
		distinctValues(arrowtest.RandomArray(random, arrowtest.RandomType(random, 2), 12, 0.1)),
		arrowtest.Array(t, "string", `["x y","a/b=%2F","..","é"]`),
	}
	if format != storage.Delta && arrow.IsInteger(w.domains[colKey].DataType().ID()) && random.IntN(2) == 0 {
		w.settings.PartitionBy = []string{"bucket(4,k)"}
	}
	for column, domain := range w.domains {
		w.texts[column] = arrowtest.Values(domain)
	}
	t.Logf("size %d, key %v of %s, value %s, index %s, %+v, feed %t", w.size, w.keyColumns,
		w.domains[colKey].DataType(),
		w.domains[colValue].DataType(), w.index, w.settings, *w.settings.ChangeFeed)
	return w
}

// keyDomain returns rising keys, so that ranges of them prune, or else a few of any type, with its extremes.
func (w *world) keyDomain() arrow.Array {
	if w.random.IntN(4) == 0 {
		return distinctValues(arrowtest.RandomArray(w.random, oneOf(w.random, arrowtest.Primitives()...), 40, 0))
	}
	numbers := sequence(w, -int64(w.size), int64(w.size), 1, 0).Column(0)
	to := arrowtest.Type(w, oneOf(w.random, "int64", "int64", "int32", "double", "decimal(20,2)", "string"))
	if to.ID() == arrow.STRING {
		return arrowtest.Array(w, "string", `["`+strings.Join(arrowtest.Values(numbers), `","`)+`"]`)
	}
	return must.Get(cast.To(numbers, to, cast.Options{}))
}

func distinctValues(values arrow.Array) arrow.Array {
	var kept []int32
	for i := range int32(values.Len()) {
		distinct := make([]bool, len(kept))
		batch.MarkDistinct(batch.Take(values, kept), batch.Take(values, slices.Repeat([]int32{i}, len(kept))), distinct)
		if values.IsValid(int(i)) && !slices.Contains(distinct, false) {
			kept = append(kept, i)
		}
	}
	return batch.Take(values, kept)
}

func (w *world) drawRows(count int) []row {
	keys := w.domains[colKey].Len()
	width := max(keys/oneOf(w.random, 1, 1, 10), 1)
	low, hot, nulls := w.random.IntN(keys-width+1), oneOf(w.random, 0, 0, 0.5), oneOf(w.random, 0, 0.1)
	rows := make([]row, count)
	for i := range rows {
		for column, domain := range w.domains {
			rows[i][column] = null
			if domain.Len() > 0 && w.random.Float64() >= nulls {
				rows[i][column] = w.random.IntN(min(domain.Len(), 10))
			}
		}
		if rows[i][colKey] != null && w.random.Float64() >= hot {
			rows[i][colKey] = low + w.random.IntN(width)
		}
	}
	if w.random.IntN(2) == 0 {
		slices.SortStableFunc(rows, func(a, b row) int { return a[colKey] - b[colKey] })
	}
	return rows
}

func (w *world) drawClauses(m *modelMerge, conditional, final []modelClause) (list []modelClause,
	parsed []plan.Clause) {
	for len(list) == 0 {
		for range oneOf(w.random, 0, 0, 1, 2) {
			list = append(list, oneOf(w.random, conditional...))
		}
		if w.random.IntN(4) > 0 {
			list = append(list, oneOf(w.random, final...))
		}
		list = slices.DeleteFunc(list, func(c modelClause) bool { return !slices.Contains(m.sourceColumns, c.needs) })
	}
	for _, c := range list {
		parsed = append(parsed, clauses(c.text)...)
	}
	return list, parsed
}

func (w *world) drawMerge(first bool) (*modelMerge, plan.Request) {
	m := &modelMerge{keyColumns: w.keyColumns, nullsMatch: w.random.IntN(2) == 0, keepFirst: w.random.IntN(2) == 0}
	r := plan.Request{Settings: w.settings, AllowEmptySource: true, Dedupe: plan.DedupeLast,
		UseIndex: oneOf(w.random, plan.UseIndexAlways, plan.UseIndexAuto)}
	whole := first || w.random.IntN(3) > 0
	for column := range modelColumns {
		if whole || slices.Contains(w.keyColumns, column) || w.random.IntN(2) == 0 {
			m.sourceColumns = append(m.sourceColumns, column)
		}
	}
	for _, column := range w.keyColumns {
		r.On = append(r.On, columnNames[column])
	}
	if m.nullsMatch {
		r.NullKeys = plan.NullKeysMatch
	}
	if m.keepFirst {
		r.Dedupe = plan.DedupeFirst
	}
	m.byTime = slices.Contains(m.sourceColumns, colTime) && w.random.IntN(3) == 0
	if m.byTime {
		r.DedupeBy = []string{"ts"}
	}
	if first {
		m.notMatched = finalNotMatched[:1]
		return m, r
	}
	m.matched, r.WhenMatched = w.drawClauses(m, conditionalMatched, finalMatched)
	m.notMatched, r.WhenNotMatched = w.drawClauses(m, conditionalNotMatched, finalNotMatched)
	if w.random.IntN(3) == 0 {
		m.bySource, r.WhenNotMatchedBySource = w.drawClauses(m, conditionalBySource, finalBySource)
	}
	m.hidesOld = w.random.IntN(6) == 0
	if m.hidesOld {
		r.TargetWhere = "ts > 2"
	}
	if w.settings.WriteMode == storage.DeletionVectors {
		r.Settings.WriteMode = oneOf(w.random, "", "", storage.Rewrite)
	}
	return m, r
}

// source returns rows as a stream of batches or, once the table has its types, also as JSON Lines, as a Parquet file,
// or as one piped in.
func (w *world) source(rows []row, columns []int, tableExists bool) plan.Source {
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	for i, column := range columns {
		picks := make([]int32, len(rows))
		for j, r := range rows {
			picks[j] = int32(r[column])
		}
		arrays[i] = batch.Take(w.domains[column], picks)
		fields[i] = arrow.Field{Name: columnNames[column], Type: arrays[i].DataType(), Nullable: true}
	}
	all, step := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(len(rows))),
		int64(1+len(rows)/oneOf(w.random, 1, 3, 10))
	batches := []arrow.RecordBatch{all.NewSlice(0, 0)}
	for low := int64(0); low < all.NumRows(); low += step {
		batches = append(batches, all.NewSlice(low, min(low+step, all.NumRows())))
	}
	var file bytes.Buffer
	if tableExists && len(rows) > 0 && w.random.IntN(4) == 0 {
		must.Get(render.Write(&file, from(batches...).Reader, render.Options{Format: render.JSONL}))
		return pipedText(file.String())
	}
	if _, nested := w.domains[colValue].DataType().(arrow.NestedType); nested || !tableExists || w.random.IntN(2) == 0 {
		return from(batches...)
	}
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithMaxRowGroupLength(step))
	writer := must.Get(pqarrow.NewFileWriter(all.Schema(), &file, properties, pqarrow.DefaultWriterProps()))
	must.Succeed(writer.Write(all))
	must.Succeed(writer.Close())
	if w.random.IntN(2) == 0 {
		return plan.Source{Paths: []string{"-"}, Stdin: &file}
	}
	path := filepath.Join(w.TempDir(), "source.parquet")
	must.Succeed(os.WriteFile(path, file.Bytes(), 0o600))
	return plan.Source{Paths: []string{path}}
}

func (w *world) text(rows []row) []string {
	texts := make([]string, len(rows))
	for i, r := range rows {
		cells := slices.Repeat([]string{"null"}, modelColumns)
		for column, number := range r {
			if number != null {
				cells[column] = w.texts[column][number]
			}
		}
		texts[i] = "[" + strings.Join(cells, ",") + "]"
	}
	return texts
}

func (w *world) step(step int) {
	model, request := w.drawMerge(step == 0)
	source := w.drawRows(oneOf(w.random, w.size, w.size, w.size/4, w.random.IntN(4)))
	limits := memlimit.Limits{
		MemPoolSize: oneOf[int64](w.random, memlimit.MinMemPoolSize, 0), Threads: oneOf(w.random, 1, 2, 4),
		BatchSize: oneOf(w.random, 1+w.size/100, 7+w.size/30, 0),
	}
	w.Logf("step %d: %d rows of %v, %+v, %+v", step, len(source), model.sourceColumns, limits, request)
	dataset := openStore(w, w.store, storage.Options{Limits: limits})
	before := w.text(w.rows)
	w.rows = model.run(w.rows, source)
	if w.random.IntN(3) == 0 {
		request.Source = w.source(source, model.sourceColumns, step > 0)
		if got := countsOf(&must.Get(exec.Analyze(w.Context(), dataset, request,
			oneOf(w.random, 0, 3))).Result); got != model.counts() {
			w.Fatalf("a dry run counts %s, want %s", got, model.counts())
		}
	}
	request.Source = w.source(source, model.sourceColumns, step > 0)
	result := merge(w, dataset, request)
	if countsOf(result) != model.counts() || result.PeakPoolBytes > memlimit.MinMemPoolSize && limits.MemPoolSize > 0 {
		w.Fatalf("got %+v, want the counts %s", result, model.counts())
	}
	arrowtest.EqualUnordered(w, scan(w, dataset), w.text(w.rows))
	if *w.settings.ChangeFeed && result.Committed {
		arrowtest.EqualUnordered(w, w.replay(dataset, result.Version, before), w.text(w.rows))
	}
	w.shapeIndex(dataset, request.On)
}

// replay applies the change feed of a version to the rows before it.
func (w *world) replay(dataset *storage.Dataset, version int64, before []string) (after []string) {
	counts := map[string]int{}
	for _, r := range before {
		counts[r]++
	}
	changes := must.Get(dataset.Changes(w.Context(), storage.ChangesOptions{From: version, To: &version}))
	defer changes.Release()
	signs := map[string]int{"insert": 1, "update_postimage": 1, "delete": -1, "update_preimage": -1}
	for changes.Next() {
		rows := changes.RecordBatch()
		plain := array.NewRecordBatch(arrow.NewSchema(rows.Schema().Fields()[:modelColumns], nil),
			rows.Columns()[:modelColumns], rows.NumRows())
		for i, r := range arrowtest.Rows(plain) {
			counts[r] += signs[rows.Column(modelColumns).(*array.String).Value(i)]
		}
	}
	must.Succeed(changes.Err())
	for r, count := range counts {
		if count < 0 {
			w.Fatalf("the change feed removes %s, which was not there", r)
		}
		after = append(after, slices.Repeat([]string{r}, count)...)
	}
	return after
}

// shapeIndex leaves the index whole, without one of its segments, or with a damaged byte.
func (w *world) shapeIndex(dataset *storage.Dataset, on []string) {
	if w.index == "none" {
		return
	}
	must.Get(dataset.CreateIndex(w.Context(), on))
	segments := slices.DeleteFunc(w.store.Names(), func(name string) bool {
		return !strings.HasPrefix(name, keyindex.Folder) || !strings.HasSuffix(name, ".seg")
	})
	if len(segments) == 0 {
		if len(w.rows) > 0 {
			w.Fatal(fmt.Sprint("no segment among ", w.store.Names()))
		}
		return
	}
	switch name := oneOf(w.random, segments...); w.index {
	case "partial":
		must.Succeed(w.store.Delete(w.Context(), name))
	case "damaged":
		data := slices.Clone(must.Get(blob.ReadFile(w.Context(), w.store, name, 1<<30)))
		data[w.random.IntN(len(data))] ^= 0x10
		must.Succeed(w.store.Put(w.Context(), name, bytes.NewReader(data)))
	}
}
