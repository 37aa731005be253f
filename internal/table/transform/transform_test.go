package transform

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

var (
	int32Type, int64Type = arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	textType, bytesType  = arrow.BinaryTypes.String, arrow.BinaryTypes.Binary
	dateType, centsType  = arrow.FixedWidthTypes.Date32, &arrow.Decimal128Type{Precision: 38, Scale: 2}
)

func applyTo(t Transform, source arrow.DataType, v value.Value) value.Value {
	return value.At(t.Apply(batch.Repeat(source, v, 1)), 0)
}

func TestHashesOfTheSpecification(t *testing.T) {
	moment := time.Date(2017, 11, 16, 22, 31, 8, 0, time.UTC)
	bucket := Transform{Bucket, math.MaxInt32}
	for _, c := range []struct {
		source arrow.DataType
		v      value.Value
		hash   int32
	}{
		{int32Type, int64(34), 2017239379},
		{int64Type, int64(34), 2017239379},
		{centsType, decimal128.FromI64(1420), -500754589},
		{dateType, moment.Unix() / value.SecondsPerDay, -653330422},
		{int64Type, moment.UnixMicro() % value.MicrosPerDay, -662762989},
		{value.TimestampNTZ, moment.UnixMicro(), -2047944441},
		{value.Timestamp, moment.UnixMicro() + 1, -1207196810},
		{value.TimestampNanosNTZ, moment.UnixNano(), -2047944441},
		{value.TimestampNanos, moment.UnixNano() + 1001, -1207196810},
		{textType, "iceberg", 1210000089},
		{bytesType, "\xf7\x9c\x3e\x09\x67\x7c\x4b\xbd\xa4\x79\x3f\x34\x9c\xb7\x85\xe7", 1488055340},
		{bytesType, "\x00\x01\x02\x03", -188683207},
	} {
		want := int64(c.hash & math.MaxInt32)
		if all, one := applyTo(bucket, c.source, c.v), bucket.BucketOf(c.v, c.source); all != want || one != want {
			t.Errorf("%s %v: got %v and %v, want %v", c.source, c.v, all, one, want)
		}
	}
}

func TestPartitionValues(t *testing.T) {
	for _, c := range []struct {
		transform string
		source    arrow.DataType
		v, want   value.Value
	}{
		{"truncate[10]", int32Type, int64(1), int64(0)},
		{"truncate[10]", int64Type, int64(-1), int64(-10)},
		{"truncate[10]", int32Type, int64(math.MinInt32), int64(math.MaxInt32 - 1)},
		{"truncate[50]", centsType, decimal128.FromI64(1065), decimal128.FromI64(1050)},
		{"truncate[50]", centsType, decimal128.FromI64(-1), decimal128.FromI64(-50)},
		{"truncate[2]", centsType, decimal128.New(-7, 3), decimal128.New(-7, 2)},
		{"truncate[3]", textType, "iceberg", "ice"},
		{"truncate[2]", textType, "é😀x", "é😀"},
		{"truncate[3]", bytesType, "\x01\xc3\xa9\x04\x05", "\x01\xc3\xa9"},
		{"year", dateType, int64(17486), int64(47)},
		{"month", dateType, int64(17486), int64(574)},
		{"day", dateType, int64(-3), int64(-3)},
		{"year", value.Timestamp, int64(-1), int64(-1)},
		{"month", value.Timestamp, int64(-1), int64(-1)},
		{"day", value.TimestampNanos, int64(-1), int64(-1)},
		{"hour", value.TimestampNTZ, int64(3600e6), int64(1)},
		{"hour", value.TimestampNanos, int64(3600e9 - 1), int64(0)},
		{"void", textType, "x", nil},
		{"bucket[4]", textType, nil, nil},
	} {
		if got := applyTo(Parse(c.transform), c.source, c.v); got != c.want {
			t.Errorf("%s of %v: got %v, want %v", c.transform, c.v, got, c.want)
		}
	}
}

func TestEveryValueLiesInTheSpanOfItsPartition(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 7))
	for _, source := range arrowtest.Primitives() {
		for _, name := range []string{"truncate[1]", "truncate[3]", "truncate[1000]", "year", "month", "day", "hour"} {
			transform := Parse(name)
			if transform.Result(source) == nil || source.ID() == arrow.INT8 || source.ID() == arrow.INT16 {
				continue
			}
			column := arrowtest.RandomArray(r, source, 500, 0.1)
			partitions := transform.Apply(column)
			for row := range column.Len() {
				v, partition := value.At(column, row), value.At(partitions, row)
				if (v == nil) != (partition == nil) {
					t.Fatalf("%s of %s %v is %v", name, source, v, partition)
				}
				if v == nil {
					continue
				}
				least, greatest := transform.Span(partition, source)
				if least != nil && value.Compare(v, least) < 0 || greatest != nil && value.Compare(v, greatest) > 0 {
					t.Fatalf("%s of %s %v is %v, which spans %v to %v", name, source, v, partition, least, greatest)
				}
			}
		}
	}
}

func TestSpanOfADay(t *testing.T) {
	least, greatest := Parse("day").Span(int64(2), value.Timestamp)
	if least != int64(2*value.MicrosPerDay) || greatest != int64(3*value.MicrosPerDay-1) {
		t.Errorf("got %v to %v", least, greatest)
	}
}

func TestUnknownTransformsApplyToNothing(t *testing.T) {
	for _, text := range []string{"zorder", "bucket", "bucket[0]", "bucket[x]", "truncate", "day[1]", ""} {
		if transform := Parse(text); transform.Result(int64Type) != nil || transform.String() != text {
			t.Errorf("%q is read as %v", text, transform)
		}
	}
}

func TestTerms(t *testing.T) {
	for text, want := range map[string]string{
		"region": "region", "identity(a)": "a", "Days( ts )": "day(ts)", "bucket(16, id)": "bucket(16,id)",
		"truncate(a.b, 4)": "truncate(4,a.b)",
	} {
		if got := must.Get(ParseTerm(text)).String(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	for text, part := range map[string]string{
		"bucket(id)": "needs a number", "bucket(0,id)": "above 0", "truncate(4)": "a column", "dya(ts)": `"day"`,
	} {
		_, err := ParseTerm(text)
		must.Fail(t, err, errs.Usage, part)
	}
}
