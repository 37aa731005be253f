package delta

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
)

const (
	propertyStatsAsStruct = "delta.checkpoint.writeStatsAsStruct"
	checkpointGroupBytes  = 4 << 20
)

// checkpointWriter turns actions, given as JSON, into the rows of a checkpoint. It keeps its first error.
type checkpointWriter struct {
	schema *arrow.Schema
	out    *parquet.Writer
	// The pending actions are all of one column: in builder, or else some rows of an older checkpoint.
	column       arrow.Field
	fields       []arrow.Field
	builder      *array.StructBuilder
	pendingBytes int
	from         *array.Struct
	rows         []int32
	actions      int64
	err          error
}

func newCheckpointWriter(out blob.Writer, s *Snapshot) (*checkpointWriter, error) {
	w := &checkpointWriter{schema: checkpointSchema(s)}
	w.out, w.err = parquet.NewWriter(out, w.schema, parquet.WriteOptions{GroupBytes: checkpointGroupBytes})
	return w, w.err
}

func (w *checkpointWriter) start(kind string) {
	w.flush()
	w.column = w.schema.Field(w.schema.FieldIndices(kind)[0])
	w.fields = w.column.Type.(*arrow.StructType).Fields()
}

func (w *checkpointWriter) write(kind string, body []byte) { w.writeWithStats(kind, body, "") }

// writeWithStats is write for an action whose stats are given apart from its body.
func (w *checkpointWriter) writeWithStats(kind string, body []byte, stats string) {
	if w.builder == nil || kind != w.column.Name || w.builder.Len() == checkpointBatchRows ||
		w.pendingBytes > checkpointBatchBytes {
		w.start(kind)
		w.builder = array.NewStructBuilder(memory.DefaultAllocator, w.column.Type.(*arrow.StructType))
	}
	parsed, err := jsonlite.Parse(string(body))
	w.err = cmp.Or(w.err, err)
	if w.err != nil {
		return
	}
	w.builder.Append(true)
	for i, field := range w.fields {
		if field.Name == "stats" && stats != "" {
			w.builder.FieldBuilder(i).(*array.StringBuilder).Append(stats)
		} else {
			build(w.builder.FieldBuilder(i), field.Type, lookup(parsed, field.Name))
		}
	}
	w.pendingBytes += len(body) + len(stats)
	w.actions++
}

// carry takes over an action of an older checkpoint as it is, if that has the same columns.
func (w *checkpointWriter) carry(a action) bool {
	if a.batch != w.from {
		if !arrow.TypeEqual(a.batch.DataType(), w.schema.Field(w.schema.FieldIndices(a.kind)[0]).Type) {
			return false
		}
		w.start(a.kind)
		w.from = a.batch
	}
	w.rows = append(w.rows, int32(a.row))
	w.actions++
	return true
}

func (w *checkpointWriter) flush() {
	var actions arrow.Array
	if w.builder != nil {
		actions = w.builder.NewArray()
	} else if w.from != nil {
		actions = batch.Take(w.from, w.rows)
	}
	w.builder, w.pendingBytes, w.from, w.rows = nil, 0, nil, w.rows[:0]
	if actions == nil || w.err != nil {
		return
	}
	columns := make([]arrow.Array, w.schema.NumFields())
	for i, field := range w.schema.Fields() {
		columns[i] = actions
		if field.Name != w.column.Name {
			columns[i] = batch.Nulls(field.Type, actions.Len())
		}
	}
	w.err = w.out.Write(columns)
}

func (w *checkpointWriter) endGroup() {
	w.flush()
	if w.err == nil {
		w.err = w.out.EndGroup()
	}
}

func (w *checkpointWriter) finish() error {
	w.flush()
	if w.err == nil {
		_, w.err = w.out.Finish()
	}
	return w.err
}

// build appends a JSON value; null if it is not of the builder's type.
func build(builder array.Builder, dataType arrow.DataType, v *jsonlite.Value) {
	if absent(v) {
		builder.AppendNull()
		return
	}
	switch builder := builder.(type) {
	case *array.StringBuilder:
		builder.Append(v.String())
	case *array.StructBuilder:
		builder.Append(true)
		for i := range builder.NumField() {
			field := dataType.(*arrow.StructType).Field(i)
			build(builder.FieldBuilder(i), field.Type, lookup(v, field.Name))
		}
	case *array.MapBuilder:
		builder.Append(true)
		for key, member := range members(v) {
			builder.KeyBuilder().(*array.StringBuilder).Append(key)
			build(builder.ItemBuilder(), dataType.(*arrow.MapType).ItemType(), member)
		}
	case *array.ListBuilder:
		builder.Append(true)
		for element := range elements(v) {
			build(builder.ValueBuilder(), dataType.(*arrow.ListType).Elem(), element)
		}
	default:
		buildPrimitive(builder, parseLiteral(v.String(), dataType))
	}
}

func buildPrimitive(builder array.Builder, v value.Value) {
	if v == nil {
		builder.AppendNull()
		return
	}
	switch builder := builder.(type) {
	case *array.BooleanBuilder:
		builder.Append(v.(bool))
	case *array.Int8Builder:
		builder.Append(int8(v.(int64)))
	case *array.Int16Builder:
		builder.Append(int16(v.(int64)))
	case *array.Int32Builder:
		builder.Append(int32(v.(int64)))
	case *array.Int64Builder:
		builder.Append(v.(int64))
	case *array.Date32Builder:
		builder.Append(arrow.Date32(v.(int64)))
	case *array.TimestampBuilder:
		builder.Append(arrow.Timestamp(v.(int64)))
	case *array.Float32Builder:
		builder.Append(float32(v.(float64)))
	case *array.Float64Builder:
		builder.Append(v.(float64))
	case *array.Decimal128Builder:
		builder.Append(v.(decimal128.Num))
	case *array.BinaryBuilder:
		builder.AppendString(v.(string))
	}
}

func column(name string, dataType arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dataType, Nullable: true}
}

func record(name string, fields ...arrow.Field) arrow.Field {
	return column(name, arrow.StructOf(fields...))
}

func (m Metadata) statsAsJSON() bool {
	return !strings.EqualFold(m.Configuration["delta.checkpoint.writeStatsAsJson"], "false")
}

// statsAsStruct defaults to true where that is the only form left, as it does in Spark.
func (m Metadata) statsAsStruct() bool {
	return m.Enabled(propertyStatsAsStruct) || m.Configuration[propertyStatsAsStruct] == "" && !m.statsAsJSON()
}

// checkpointSchema has the columns that this table needs.
func checkpointSchema(s *Snapshot) *arrow.Schema {
	text, long, integer := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int32
	boolean, texts, textMap := arrow.FixedWidthTypes.Boolean, arrow.ListOf(text), arrow.MapOf(text, text)
	file := []arrow.Field{
		column("path", text), column("partitionValues", textMap), column("size", long), column("dataChange", boolean),
		record("deletionVector", column("storageType", text), column("pathOrInlineDv", text), column("offset", integer),
			column("sizeInBytes", integer), column("cardinality", long)),
	}
	remove := append(slices.Clone(file), column("deletionTimestamp", long), column("extendedFileMetadata", boolean))
	if s.Protocol.Has(featureRowTracking) {
		remove = append(remove, column(baseRowIDKey, long), column(rowVersionKey, long))
	}
	add := append(file, column("modificationTime", long), column("tags", textMap),
		column(baseRowIDKey, long), column(rowVersionKey, long), column("clusteringProvider", text))
	if s.Metadata.statsAsJSON() {
		add = append(add, column("stats", text))
	}
	if s.Metadata.statsAsStruct() {
		add = append(add, parsedColumns(s)...)
	}
	fields := []arrow.Field{
		record(actionTxn, column("appId", text), column("version", long), column("lastUpdated", long)),
		record(actionAdd, add...),
		record(actionRemove, remove...),
		record(actionMetadata, column("id", text), column("name", text), column("description", text),
			record("format", column("provider", text), column("options", textMap)), column("schemaString", text),
			column("partitionColumns", texts), column("configuration", textMap), column("createdTime", long)),
		record(actionProtocol, column("minReaderVersion", integer), column("minWriterVersion", integer),
			column("readerFeatures", texts), column("writerFeatures", texts)),
	}
	if len(s.domains) > 0 {
		fields = append(fields,
			record(actionDomain, column("domain", text), column("configuration", text), column("removed", boolean)))
	}
	if s.Protocol.Has(FeatureV2Checkpoint) {
		fields = append(fields, record(actionCheckpoint, column("version", long), column("tags", textMap)),
			record(actionSidecar, column("path", text), column("sizeInBytes", long), column("modificationTime", long),
				column("tags", textMap)))
	}
	return arrow.NewSchema(fields, nil)
}

// parsedColumns returns stats_parsed and partitionValues_parsed.
func parsedColumns(s *Snapshot) []arrow.Field {
	long := arrow.PrimitiveTypes.Int64
	stats := []arrow.Field{column("numRecords", long), column("tightBounds", arrow.FixedWidthTypes.Boolean)}
	indexed := indexedFields(s.Schema, s.Metadata)
	if len(indexed) > 0 {
		stats = append(stats, record("nullCount", nest(indexed, 0, long)...))
	}
	indexed = slices.DeleteFunc(indexed, func(f schema.Field) bool { return f.Type.ID() == arrow.BINARY })
	if len(indexed) > 0 {
		stats = append(stats, record("minValues", nest(indexed, 0, nil)...),
			record("maxValues", nest(indexed, 0, nil)...))
	}
	parsed := []arrow.Field{record("stats_parsed", stats...)}
	var partition []schema.Field
	for _, name := range s.Metadata.PartitionColumns {
		if field, ok := s.Schema.Field([]string{name}); ok {
			partition = append(partition, field)
		}
	}
	if len(partition) > 0 {
		parsed = append(parsed, record("partitionValues_parsed", nest(partition, 0, nil)...))
	}
	return parsed
}

// nest returns the columns, from a depth on, that hold these leaves: in their own types, or all in leafType.
func nest(leaves []schema.Field, depth int, leafType arrow.DataType) (fields []arrow.Field) {
	for len(leaves) > 0 {
		name, count := leaves[0].PhysicalPath[depth], 1
		for count < len(leaves) && leaves[count].PhysicalPath[depth] == name {
			count++
		}
		if len(leaves[0].PhysicalPath) == depth+1 {
			fields = append(fields, column(name, cmp.Or(leafType, leaves[0].Type)))
		} else {
			fields = append(fields, record(name, nest(leaves[:count], depth+1, leafType)...))
		}
		leaves = leaves[count:]
	}
	return fields
}
