package exec_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// icebergDataset is a dataset in a folder, which takes its rows as JSON Lines.
type icebergDataset struct {
	*storage.Dataset
	t      *testing.T
	folder string
}

func newIcebergDataset(t *testing.T) icebergDataset {
	folder := filepath.Join(t.TempDir(), "table")
	return icebergDataset{must.Get(storage.Open(t.Context(), folder, storage.Options{})), t, folder}
}

func (d icebergDataset) request(lines ...string) plan.Request {
	path := filepath.Join(d.t.TempDir(), "rows.jsonl")
	must.Succeed(os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	insert := []plan.Clause{{Action: plan.Insert}}
	return plan.Request{Source: plan.Source{Paths: []string{path}}, WhenNotMatched: insert}
}

func (d icebergDataset) merge(request plan.Request) *exec.Result {
	d.t.Helper()
	result, err := exec.Merge(d.t.Context(), d.Dataset, request)
	if err != nil {
		d.t.Fatal(err)
	}
	return result
}

func (d icebergDataset) create(settings storage.Settings, types map[string]string, lines ...string) {
	d.t.Helper()
	request := d.request(lines...)
	request.On, request.Settings, request.Source.ColumnTypes = []string{"id"}, settings, types
	d.merge(request)
}

func (d icebergDataset) update(set, where string) {
	d.t.Helper()
	assignments := must.Get(plan.ParseAssignments(set))
	d.merge(plan.Request{Edit: &plan.Edit{Action: plan.Update, Set: assignments, Where: where}})
}

func (d icebergDataset) rows(where string, columns ...string) (rows []string) {
	reader := must.Get(d.Scan(d.t.Context(), storage.ScanOptions{Where: where, Columns: columns, UUIDsAsText: true}))
	defer reader.Release()
	for reader.Next() {
		rows = append(rows, arrowtest.Rows(reader.RecordBatch())...)
	}
	must.Succeed(reader.Err())
	return rows
}

// check verifies the table, and with it that each file lies in its partition.
func (d icebergDataset) check(rows ...string) {
	d.t.Helper()
	if report, err := d.Verify(d.t.Context()); err != nil {
		d.t.Fatal(report, err)
	}
	arrowtest.EqualUnordered(d.t, d.rows(""), rows)
}

// sensorRow has the values of sensorColumns in the spelling of a scan. All but id and u may be "null".
type sensorRow []string

var sensorColumns = []string{"id", "u", "s", "ts", "clock", "price", "place"}

func randomSensorRow(r *rand.Rand, id int, tick time.Duration) sensorRow {
	moment := time.Date(1969+3*r.IntN(2), 12, 31, 22+r.IntN(4), 0, 0, 0, time.UTC)
	moment = moment.Add(-time.Duration(r.IntN(2)) * tick)
	row := sensorRow{
		strconv.Itoa(id), strconv.Quote(uuid.NewMD5(uuid.Nil, []byte{byte(id)}).String()),
		[]string{`""`, `"a"`, `"ab"`, `"abc"`, `"é😀x"`, `"a/b"`}[r.IntN(6)],
		strconv.Quote(moment.Format(time.RFC3339Nano)),
		[]string{`"00:00:00"`, `"09:30:00.000001"`, `"23:59:59"`}[r.IntN(3)],
		[]string{"-0.51", "-0.50", "0.00", "0.49", "12.30"}[r.IntN(5)],
		fmt.Sprintf(`{"floor":%d}`, r.IntN(9)-4),
	}
	if column := 2 + r.IntN(10); column < len(row) {
		row[column] = "null"
	}
	return row
}

func (row sensorRow) line() string {
	members := make([]string, len(row))
	for i, name := range sensorColumns {
		members[i] = strconv.Quote(name) + ":" + row[i]
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (row sensorRow) literal(column int) string { return strings.ReplaceAll(row[column], `"`, "'") }

func randomPartitioning(r *rand.Rand) []string {
	choices := [][]string{
		{"bucket(3,id)", "truncate(10,id)"}, {"bucket(2,u)"}, {"s", "truncate(2,s)", "bucket(3,s)"},
		{"year(ts)", "month(ts)", "day(ts)", "hour(ts)"}, {"ts", "bucket(2,ts)"}, {"clock", "bucket(2,clock)"},
		{"price", "truncate(50,price)", "bucket(2,price)"}, {"place.floor", "truncate(3,place.floor)"},
	}
	terms := []string{}
	for _, i := range r.Perm(len(choices))[:r.IntN(3)] {
		terms = append(terms, choices[i][r.IntN(len(choices[i]))])
	}
	return terms
}

// sensorTable is a table and the rows that it must have, by id.
type sensorTable struct {
	icebergDataset
	r    *rand.Rand
	tick time.Duration
	want map[int]sensorRow
}

func (s sensorTable) newLines(n int) (lines []string) {
	for _, id := range s.r.Perm(40)[:n] {
		s.want[id-20] = randomSensorRow(s.r, id-20, s.tick)
		lines = append(lines, s.want[id-20].line())
	}
	return lines
}

// choose returns a condition on a flat column, and the ids of the rows that meet it.
func (s sensorTable) choose() (where string, ids []int) {
	column, one := s.r.IntN(len(sensorColumns)-1), randomSensorRow(s.r, s.r.IntN(40)-20, s.tick)
	for id, row := range s.want {
		if row[column] == one[column] {
			ids = append(ids, id)
		}
	}
	if one[column] == "null" {
		return sensorColumns[column] + " is null", ids
	}
	return fmt.Sprintf([]string{"%s = %s", "%s in (%s)", "%s between %[2]s and %[2]s"}[s.r.IntN(3)],
		sensorColumns[column], one.literal(column)), ids
}

func (s sensorTable) change() {
	switch where, ids := s.choose(); s.r.IntN(7) {
	case 0:
		options := storage.AlterOptions{PartitionBy: randomPartitioning(s.r), Rewrite: s.r.IntN(4) == 0}
		must.Get(s.Alter(s.t.Context(), options))
	case 1:
		must.Get(s.Compact(s.t.Context(), storage.CompactOptions{}))
	case 2:
		s.merge(plan.Request{Edit: &plan.Edit{Action: plan.Delete, Where: where}})
		maps.DeleteFunc(s.want, func(id int, _ sensorRow) bool { return slices.Contains(ids, id) })
	case 3:
		column, one := 2+s.r.IntN(4), randomSensorRow(s.r, 0, s.tick)
		s.update(sensorColumns[column]+" = "+one.literal(column), where)
		for _, id := range ids {
			s.want[id][column] = one[column]
		}
	default:
		request := s.request(s.newLines(1 + s.r.IntN(8))...)
		request.On = []string{sensorColumns[s.r.IntN(2)]}
		s.merge(request)
	}
}

func (s sensorTable) compare() {
	var all, chosen []string
	for _, row := range s.want {
		all = append(all, "["+strings.Join(row, ",")+"]")
	}
	s.check(all...)
	where, ids := s.choose()
	for _, id := range ids {
		chosen = append(chosen, fmt.Sprintf("[%d]", id))
	}
	s.t.Log(where)
	arrowtest.EqualUnordered(s.t, s.rows(where, "id"), chosen)
}

func TestRowsFollowChangingPartitionSpecs(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 17))
			s := sensorTable{newIcebergDataset(t), r, time.Microsecond, map[int]sensorRow{}}
			settings := storage.Settings{TableFormat: storage.Iceberg, PartitionBy: randomPartitioning(r)}
			types := map[string]string{"u": "uuid", "clock": "time", "price": "decimal(9,2)", "ts": "timestamp"}
			if seed%2 == 1 {
				settings.TableFormat, types["ts"], s.tick = storage.IcebergV3, "timestamptz_ns", time.Nanosecond
			}
			if seed%4 >= 2 {
				settings.WriteMode = storage.DeletionVectors
			}
			s.create(settings, types, s.newLines(20)...)
			for range 12 {
				s.change()
				s.compare()
			}
		})
	}
}

func TestKeysAndConditionsPruneBuckets(t *testing.T) {
	d := newIcebergDataset(t)
	var lines []string
	for id := range 400 {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"v":0}`, id))
	}
	d.create(storage.Settings{TableFormat: storage.Iceberg, PartitionBy: []string{"bucket(8,id)"}}, nil, lines...)
	for name, request := range map[string]plan.Request{
		"a key":       d.request(`{"id":200,"v":1}`),
		"an equality": {Edit: &plan.Edit{Action: plan.Delete, Where: "id = 201"}},
		"a list":      {Edit: &plan.Edit{Action: plan.Delete, Where: "id in (202, 1000)"}},
	} {
		if result := d.merge(request); result.FilesScanned != 1 || result.Updated+result.Deleted != 1 {
			t.Errorf("%s: scanned %d files, and changed %d rows", name, result.FilesScanned,
				result.Updated+result.Deleted)
		}
	}
}

func TestPartitionTermsThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		format storage.TableFormat
		terms  []string
		part   string
	}{
		{storage.Delta, []string{"bucket(4,id)"}, "only Iceberg tables"},
		{storage.Iceberg, []string{"hour(day)"}, `hour does not apply to column "day"`},
		{storage.Iceberg, []string{"day(dya)"}, `no column "dya"`},
		{storage.Iceberg, []string{"year(day)", "month(day)"}, "keep one"},
	} {
		d := datasettest.On(t, blobtest.NewMemory())
		request := d.Request("id int64, day date", `[1,"2024-01-31"]`)
		request.Settings = storage.Settings{TableFormat: c.format, PartitionBy: c.terms}
		_, err := exec.Merge(t.Context(), d.Dataset, request)
		must.Fail(t, err, errs.Usage, c.part)
	}
}
