package spark

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/parquet"
)

func (t *Translation) stageFolder() string { return reserved.SparkStaging + "/" + t.id }

// stagedName has the form of the table's own files, so that vacuum deletes one that a killed merge left.
func (t *Translation) stagedName(part int) string {
	return fmt.Sprintf("%s/part-%05d-%s-mi.parquet", t.stageFolder(), part, t.id)
}

func (t *Translation) stagedSchema() *arrow.Schema {
	var fields []arrow.Field
	for _, column := range t.read {
		stored := withoutNullType(t.readType(column))
		fields = append(fields, arrow.Field{Name: t.aliases[column], Type: stored, Nullable: true})
	}
	return arrow.NewSchema(append(fields, arrow.Field{Name: t.row, Type: arrow.PrimitiveTypes.Int64}), nil)
}

// withoutNullType puts text in the place of the null type, which Spark does not read from Parquet.
func withoutNullType(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.NullType:
		return arrow.BinaryTypes.String
	case *arrow.MapType:
		return arrow.MapOf(withoutNullType(t.KeyType()), withoutNullType(t.ItemType()))
	case *arrow.ListType:
		return arrow.ListOf(withoutNullType(t.Elem()))
	case *arrow.StructType:
		fields := t.Fields()
		for i := range fields {
			fields[i].Type = withoutNullType(fields[i].Type)
		}
		return arrow.StructOf(fields...)
	}
	return t
}

// Stage writes the source beside the table, a file for each part. Unstage must follow, even after an error.
func (t *Translation) Stage(ctx context.Context) error {
	const leastGroupBytes, mostGroupBytes = 1 << 20, 16 << 20
	pool, parts := t.Table.Pool, t.Source.Rows.Parts()
	options := parquet.WriteOptions{GroupBytes: leastGroupBytes, Pool: pool}
	memory := pool.Reserve("the staged source")
	defer memory.Release()
	if each := min(budget.SparkStaging.PerWorker(pool), mostGroupBytes); memory.TryGrow(each * int64(pool.Workers())) {
		options.GroupBytes = max(int(each), leastGroupBytes)
	}
	firstRows := make([]int64, len(parts)+1)
	for i, rows := range parts {
		firstRows[i+1] = firstRows[i] + rows
	}
	progress.From(ctx).Phase("staging the source for Spark", t.Source.Count)
	return parallel.Each(ctx, pool.Workers(), len(parts), func(ctx context.Context, _, part int) error {
		out, err := t.Table.Store.Create(ctx, t.stagedName(part))
		if err != nil {
			return err
		}
		defer out.Abort()
		writer, err := parquet.NewWriter(out, t.stagedSchema(), options)
		if err != nil {
			return err
		}
		defer writer.Close()
		if err := t.copyPart(ctx, writer, part, firstRows[part]); err != nil {
			return err
		}
		return out.Close()
	})
}

func (t *Translation) copyPart(ctx context.Context, writer *parquet.Writer, part int, next int64) error {
	cursor, err := t.Source.Rows.Cursor(ctx, part, t.read, false)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for schema := t.stagedSchema(); ctx.Err() == nil; {
		rows, err := cursor.Next(t.Table.Pool.BatchRows())
		if errors.Is(err, io.EOF) {
			_, err = writer.Finish()
			return err
		} else if err != nil {
			return err
		}
		columns := make([]arrow.Array, len(t.read))
		for i, column := range rows.Columns() {
			columns[i], err = cast.To(column, schema.Field(i).Type, cast.Options{})
			if err != nil {
				return err
			}
		}
		if err := writer.Write(append(columns, counting(next, int(rows.NumRows())))); err != nil {
			return err
		}
		next += rows.NumRows()
		progress.From(ctx).Advance(rows.NumRows())
	}
	return ctx.Err()
}

func counting(first int64, n int) arrow.Array {
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	return batch.Parts{Values: arrow.GetBytes(numbers)}.Array(arrow.PrimitiveTypes.Int64, n)
}

// Unstage deletes what Stage wrote, even after ctx is cancelled.
func (t *Translation) Unstage(ctx context.Context) {
	ctx, store := context.WithoutCancel(ctx), t.Table.Store
	err := store.List(ctx, t.stageFolder(), blob.ListOptions{NamesOnly: true}, func(file blob.Info) error {
		return store.Delete(ctx, file.Name)
	})
	if err != nil {
		progress.Warnf(ctx, "the staged source is left in %s until a vacuum: %v", t.stageFolder(), err)
	}
}

// Position returns the position in the source of the row that Spark knows by this number.
func (t *Translation) Position(row int64) uint64 {
	part, parts := 0, t.Source.Rows.Parts()
	for ; part < len(parts)-1 && row >= parts[part]; part++ {
		row -= parts[part]
	}
	return t.Source.Space.Of(part, row)
}
