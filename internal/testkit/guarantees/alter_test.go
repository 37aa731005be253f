package guarantees

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/storage"
)

// modelColumn is a column of whole numbers, which may be stored as text. It has a value, or none, for each id.
type modelColumn struct {
	name, dataType string
	values         map[int]int
}

// alterModel is what a table should hold, besides its key "id".
type alterModel struct {
	random *rand.Rand
	// types are those that a column may get, the narrowest first.
	types   []string
	columns []modelColumn
	ids     []int
	// partition is the name of the partition column, or empty.
	partition string
	// pinsPartition is set for Iceberg, which refuses to give another column the name of a partition field.
	pinsPartition bool
}

func (m *alterModel) row(id int) string {
	cells := []string{fmt.Sprint(id)}
	for _, column := range m.columns {
		switch value, ok := column.values[id]; {
		case !ok:
			cells = append(cells, "null")
		case column.dataType == "string":
			cells = append(cells, fmt.Sprintf(`"%d"`, value))
		default:
			cells = append(cells, fmt.Sprint(value))
		}
	}
	return "[" + strings.Join(cells, ",") + "]"
}

func (m *alterModel) upsert(t *testing.T, d *datasettest.Dataset, settings storage.Settings) {
	fields, rows := []string{"id int64"}, []string{}
	for _, column := range m.columns {
		fields = append(fields, column.name+" "+column.dataType)
	}
	for _, id := range m.random.Perm(12)[:4] {
		for _, column := range m.columns {
			column.values[id] = m.random.IntN(4)
		}
		if !slices.Contains(m.ids, id) {
			m.ids = append(m.ids, id)
		}
		rows = append(rows, m.row(id))
	}
	request := d.Request(strings.Join(fields, ", "), rows...)
	request.Settings = settings
	must.Get(exec.Merge(t.Context(), d.Dataset, request))
}

// change makes a few changes, with so few names that they often pass from one column to another.
func (m *alterModel) change() (o storage.AlterOptions) {
	pick := func() *modelColumn { return &m.columns[m.random.IntN(len(m.columns))] }
	if name := pick().name; len(m.columns) > 2 && name != m.partition && m.random.IntN(2) == 0 {
		o.Drop = []string{name}
		m.columns = slices.DeleteFunc(m.columns, func(c modelColumn) bool { return c.name == name })
	}
	isPinned := func(c *modelColumn) bool { return m.pinsPartition && c.name == m.partition }
	if a, b := pick(), pick(); a != b && !isPinned(a) && !isPinned(b) && m.random.IntN(2) == 0 {
		o.Rename = []storage.NamedValue{{Name: a.name, Value: b.name}, {Name: b.name, Value: a.name}}
		a.name, b.name = b.name, a.name
		switch m.partition {
		case a.name:
			m.partition = b.name
		case b.name:
			m.partition = a.name
		}
	}
	column := pick()
	column.dataType = m.types[m.random.IntN(len(m.types))]
	o.Type = []storage.NamedValue{{Name: column.name, Value: column.dataType}}
	name := string(rune('a' + m.random.IntN(4)))
	if !slices.ContainsFunc(m.columns, func(c modelColumn) bool { return c.name == name }) {
		o.Add = []storage.NamedValue{{Name: name, Value: m.types[0]}}
		m.columns = append(m.columns, modelColumn{name, m.types[0], map[int]int{}})
	}
	if m.random.IntN(4) == 0 {
		m.partition = pick().name
		o.PartitionBy = []string{m.partition}
	}
	return o
}

func TestAltersBetweenMergesKeepEveryValue(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, m := datasettest.On(t, blobtest.NewMemory()), &alterModel{random: rand.New(rand.NewPCG(seed, 0))}
			format := storage.Delta
			m.types = []string{"int16", "int32", "int64", "string"}
			if seed >= 12 {
				format, m.types, m.pinsPartition = formats[1+seed/2%2], m.types[1:], true
			}
			for _, name := range []string{"a", "b", "c"} {
				m.columns = append(m.columns, modelColumn{name, m.types[0], map[int]int{}})
			}
			mode := []storage.WriteMode{storage.Rewrite, storage.DeletionVectors}[seed%2]
			m.upsert(t, d, storage.Settings{TableFormat: format, WriteMode: mode})
			must.Succeed(createIndex(t.Context(), d))
			for step := range 8 {
				if step == int(seed) {
					must.Get(d.Set(t.Context(), storage.SetOptions{Enable: []string{"columnMapping", "typeWidening"}}))
				}
				options := m.change()
				if _, err := d.Alter(t.Context(), options); err != nil {
					if !strings.Contains(err.Error(), "Rewrite") {
						t.Fatalf("%+v: %v", options, err)
					}
					options.Rewrite = true
					must.Get(d.Alter(t.Context(), options))
				}
				m.upsert(t, d, storage.Settings{})
				var rows []string
				for _, id := range m.ids {
					rows = append(rows, m.row(id))
				}
				d.Check(rows...)
			}
			must.Succeed(verify(t.Context(), d))
		})
	}
}
