package iceberg

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/table/transform"
	"mergeinsert/pkg/errs"
)

// A manifest holds partition values in binary. A table.File has them as texts, which also name the folders of new
// files. Each value has just one text.

const secondsPerDay = 24 * 60 * 60

// partitionType is the fields of a partition spec, with the types of their values.
type partitionType struct {
	spec   partitionSpec
	fields []manifest.PartitionField
	// isGlobal is set if the spec divides nothing.
	isGlobal bool
}

func (d definition) partitionType(specID int) (*partitionType, error) {
	spec, known := d.meta.spec(specID)
	if !known {
		return nil, errs.Data.Errorf("the table metadata is damaged: it lacks the partition spec %d", specID)
	}
	p := &partitionType{spec: spec, isGlobal: true}
	for _, field := range spec.Fields {
		var result manifest.Type
		kind, source := transform.Parse(field.Transform).Kind, manifest.Type(d.typeOf(field.SourceID))
		switch kind {
		case transform.Identity, transform.Truncate:
			result = source
		case transform.Day:
			result = "date"
		case transform.Bucket, transform.Year, transform.Month, transform.Hour:
			result = "int"
		case transform.Void:
			result = "int"
			if source.CanPartition() {
				result = source
			}
		}
		p.isGlobal = p.isGlobal && kind == transform.Void
		p.fields = append(p.fields, manifest.PartitionField{ID: field.FieldID, Name: field.Name, Type: result})
	}
	return p, nil
}

// encode returns the text for table.File.Partition.
func (p *partitionType) encode(values []value.Value) string {
	texts := make(map[string]*string, len(values))
	for i, v := range values {
		texts[p.fields[i].Name] = formatPartitionValue(v, p.fields[i].Type)
	}
	return table.EncodePartition(texts)
}

func (p *partitionType) valuesOf(file *table.File) (values []value.Value, err error) {
	texts := file.PartitionValues()
	values = make([]value.Value, len(p.fields))
	for i, field := range p.fields {
		values[i], err = parsePartitionValue(texts[field.Name], field.Type)
		if err != nil {
			return nil, errs.Data.Errorf("the partition value %q of %s: %w", field.Name, file.Path, err)
		}
	}
	return values, nil
}

func (fileFormat) FormatPartitionValue(v value.Value, dataType arrow.DataType) (*string, error) {
	return formatPartitionValue(v, textTypeOf(dataType)), nil
}

func (fileFormat) ParsePartitionValue(text *string, dataType arrow.DataType) (value.Value, error) {
	return parsePartitionValue(text, textTypeOf(dataType))
}

// textTypeOf returns a type whose values have the same texts.
func textTypeOf(dataType arrow.DataType) manifest.Type {
	switch dataType := dataType.(type) {
	case *arrow.BooleanType:
		return "boolean"
	case *arrow.Float32Type, *arrow.Float64Type:
		return "double"
	case *arrow.Decimal128Type:
		return manifest.Type(fmt.Sprintf("decimal(%d,%d)", dataType.Precision, dataType.Scale))
	case *arrow.Date32Type:
		return "date"
	case *arrow.StringType:
		return "string"
	case *arrow.BinaryType, *arrow.FixedSizeBinaryType:
		return "binary"
	case arrow.ExtensionType:
		return "uuid"
	}
	return "long"
}

func formatPartitionValue(v value.Value, of manifest.Type) *string {
	switch v := v.(type) {
	case bool:
		return new(strconv.FormatBool(v))
	case int64:
		if day := time.Unix(v*secondsPerDay, 0).UTC(); of == "date" && day.Year() > 0 && day.Year() < 10_000 {
			return new(day.Format(time.DateOnly))
		}
		return new(strconv.FormatInt(v, 10))
	case float64:
		return new(strconv.FormatFloat(v, 'g', -1, 64)) // a float may be promoted
	case decimal128.Num:
		return new(string(batch.AppendDecimal(nil, v, of.Scale())))
	case string:
		if id, err := uuid.FromBytes([]byte(v)); of == "uuid" && err == nil {
			return new(id.String())
		} else if of == "string" {
			return &v
		}
		return new(hex.EncodeToString([]byte(v)))
	}
	return nil
}

func parsePartitionValue(text *string, of manifest.Type) (value.Value, error) {
	if text == nil {
		return nil, nil
	}
	switch of.Family() {
	case "boolean":
		return strconv.ParseBool(*text)
	case "float", "double":
		return strconv.ParseFloat(*text, 64)
	case "decimal":
		unscaled, ok := new(big.Int).SetString(strings.Replace(*text, ".", "", 1), 10)
		if !ok || unscaled.BitLen() > 127 {
			return nil, fmt.Errorf("%q is no %s", *text, of)
		}
		return decimal128.FromBigInt(unscaled), nil
	case "string":
		return *text, nil
	case "uuid":
		id, err := uuid.Parse(*text)
		return string(id[:]), err
	case "binary", "fixed":
		data, err := hex.DecodeString(*text)
		return string(data), err
	case "date":
		if day, err := time.Parse(time.DateOnly, *text); err == nil {
			return day.Unix() / secondsPerDay, nil
		}
	}
	return strconv.ParseInt(*text, 10, 64)
}
