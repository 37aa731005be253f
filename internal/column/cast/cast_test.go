package cast_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/pkg/errs"
)

var (
	int8Type   = arrow.PrimitiveTypes.Int8
	int32Type  = arrow.PrimitiveTypes.Int32
	int64Type  = arrow.PrimitiveTypes.Int64
	uint8Type  = arrow.PrimitiveTypes.Uint8
	stringType = arrow.BinaryTypes.String
)

func fromJSON(t testing.TB, dataType arrow.DataType, values string) arrow.Array {
	t.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	return column
}

// outcome returns the values of a cast, or "error: " and its reason.
func outcome(t testing.TB, column arrow.Array, to string, options cast.Options) string {
	t.Helper()
	dataType := arrowtest.Type(t, to)
	converted, err := cast.To(column, dataType, options)
	if err != nil {
		if errs.KindOf(err) != errs.Data {
			t.Errorf("%v has the kind %s", err, errs.KindOf(err))
		}
		return "error: " + err.Error()
	}
	if err := array.ValidateFull(converted); err != nil || !arrow.TypeEqual(converted.DataType(), dataType) {
		t.Errorf("cast to %s gave %s: %v", to, converted.DataType(), err)
	}
	return strings.Join(arrowtest.Values(converted), ",")
}

// matches compares an outcome with the values wanted, or with "!" and a part of the error wanted.
func matches(got, want string) bool {
	if reason, fails := strings.CutPrefix(want, "!"); fails {
		return strings.HasPrefix(got, "error: ") && strings.Contains(got, reason)
	}
	return got == want
}

func TestEveryArrowTypeIsStoredAndRestored(t *testing.T) {
	required := arrow.Field{Name: "n", Type: uint8Type}
	for _, c := range []struct {
		declared             arrow.DataType
		values, stored, want string
	}{
		{uint8Type, `[1,200,null]`, "int16", `200,null`},
		{arrow.PrimitiveTypes.Uint16, `[1,65535]`, "int32", `65535`},
		{arrow.PrimitiveTypes.Uint32, `[1,4294967295]`, "int64", `4294967295`},
		{arrow.PrimitiveTypes.Uint64, `[1,"18446744073709551615"]`, "decimal(20,0)", `18446744073709551615`},
		{arrow.FixedWidthTypes.Float16, `[1,-1.5,65504,null]`, "float32", `-1.5,65504.0,null`},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, `["1","-123.25"]`, "decimal(5,2)", `-123.25`},
		{&arrow.Decimal64Type{Precision: 12, Scale: 0}, `["1","-123",null]`, "decimal(12,0)", `-123,null`},
		{&arrow.Decimal128Type{Precision: 3, Scale: -2}, `["100","12300"]`, "decimal(5,0)", `12300`},
		{&arrow.Decimal256Type{Precision: 30, Scale: 1}, `["1","-2.5"]`, "decimal(30,1)", `-2.5`},
		{arrow.FixedWidthTypes.Date64, `["2020-01-01","1969-12-31"]`, "date", `"1969-12-31"`},
		{&arrow.TimestampType{Unit: arrow.Second}, `[0,-1]`, "timestamp_ntz", `"1969-12-31T23:59:59"`},
		{&arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "+02:00"}, `[0,1]`, "timestamp",
			`"1970-01-01T00:00:00.001Z"`},
		{arrow.FixedWidthTypes.Timestamp_ns, `[0,-1000]`, "timestamp", `"1969-12-31T23:59:59.999999Z"`},
		{arrow.FixedWidthTypes.Time32s, `[0,3661,null]`, "string", `"01:01:01",null`},
		{arrow.FixedWidthTypes.Time64ns, `[0,1]`, "string", `"00:00:00.000000001"`},
		{arrow.FixedWidthTypes.Duration_ms, `[0,-3]`, "int64", `-3000`},
		{arrow.BinaryTypes.LargeString, `["a","é",null,""]`, "string", `"é",null,""`},
		{arrow.BinaryTypes.StringView, `["a","more than twelve bytes",null]`, "string",
			`"more than twelve bytes",null`},
		{arrow.BinaryTypes.LargeBinary, `["AA==","/w=="]`, "binary", `"\\xff"`},
		{arrow.BinaryTypes.BinaryView, `["AA==","/w=="]`, "binary", `"\\xff"`},
		{&arrow.FixedSizeBinaryType{ByteWidth: 1}, `["AA==",null,"/w=="]`, "binary", `null,"\\xff"`},
		{extensions.NewUUIDType(), `[null,"00000000-0000-0000-0000-000000000001"]`, "binary",
			`"\\x00000000000000000000000000000001"`},
		{&arrow.DictionaryType{IndexType: int8Type, ValueType: stringType}, `["x","a",null,"a"]`, "string",
			`"a",null,"a"`},
		{arrow.RunEndEncodedOf(int32Type, uint8Type), `[7,7,7,null,null,8]`, "int16", `7,7,null,null,8`},
		{arrow.LargeListOf(uint8Type), `[[1],[8,null],[],null]`, "array<int16>", `[8,null],[],null`},
		{arrow.ListViewOf(uint8Type), `[[1],[8,null],[],null]`, "array<int16>", `[8,null],[],null`},
		{arrow.LargeListViewOf(stringType), `[["x"],null,["a"]]`, "array<string>", `null,["a"]`},
		{arrow.FixedSizeListOfField(2, required), `[[0,0],[1,2],null,[3,4]]`, "array<int16>", `[1,2],null,[3,4]`},
		{arrow.StructOf(required), `[{"n":0},null,{"n":200}]`, "struct<n:int16>", `null,{"n":200}`},
		{
			arrow.MapOf(uint8Type, arrow.BinaryTypes.LargeString),
			`[[{"key":0,"value":"x"}],[{"key":1,"value":null}],null]`,
			"map<int16,string>", `{"1":null},null`,
		},
	} {
		t.Run(c.declared.String(), func(t *testing.T) {
			whole := fromJSON(t, c.declared, c.values)
			column := array.NewSlice(whole, 1, int64(whole.Len()))
			stored, err := cast.StoredType(c.declared)
			if err != nil || cast.TypeName(stored) != c.stored || cast.Check(c.declared, stored) != nil {
				t.Fatalf("stored as %v: %v", stored, err)
			}
			if got := outcome(t, column, c.stored, cast.Options{}); got != c.want {
				t.Fatalf("got %s, want %s", got, c.want)
			}
			declared, err := cast.UnmarshalType(cast.MarshalType(c.declared))
			if err != nil {
				t.Fatal(err)
			}
			for _, part := range []arrow.Array{column, array.NewSlice(column, 0, 0)} {
				converted, _ := cast.To(part, stored, cast.Options{})
				restored, err := cast.Restore(converted, declared)
				if err != nil || !arrow.TypeEqual(restored.DataType(), c.declared) ||
					array.ValidateFull(restored) != nil {
					t.Fatalf("restored as %v: %v", restored, err)
				}
				if got, want := outcome(t, restored, c.stored, cast.Options{}),
					outcome(t, part, c.stored, cast.Options{}); got != want {
					t.Fatalf("restored %s, want %s", got, want)
				}
			}
		})
	}
}

func TestCastsLoseNothing(t *testing.T) {
	for _, c := range []struct{ from, values, to, want string }{
		{"int16", `[127,-128]`, "int8", `127,-128`},
		{"int16", `[200]`, "int8", `!"200" does not fit int8`},
		{"int64", `[9007199254740992,-9223372036854775808]`, "float64", `9007199254740992.0,-9.223372036854776e+18`},
		{"int64", `[9007199254740993]`, "float64", `!does not fit`},
		{"int32", `[16777217]`, "float32", `!does not fit`},
		{"int64", `[-99999]`, "decimal(6,1)", `-99999.0`},
		{"int64", `[100000]`, "decimal(6,1)", `!does not fit decimal(6,1)`},
		{"int8", `[0,1]`, "boolean", `false,true`},
		{"int8", `[2]`, "boolean", `!does not fit`},
		{"int32", `[7]`, "string", `"7"`},
		{"int32", `[null]`, "date", `null`},
		{"int32", `[7]`, "date", `!cannot be cast`},
		{"float64", `[3.0,-0.0]`, "int32", `3,0`},
		{"float64", `[3.5]`, "int32", `!does not fit`},
		{"float64", `["NaN"]`, "int64", `!does not fit`},
		{"float64", `[9223372036854775808]`, "int64", `!does not fit`},
		{"float64", `[0.5,"NaN","inf"]`, "float32", `0.5,"NaN","Infinity"`},
		{"float64", `[0.1]`, "float32", `!does not fit`},
		{"float64", `[0.1,2.5,1e3]`, "decimal(6,1)", `0.1,2.5,1000.0`},
		{"float32", `[0.1]`, "decimal(6,1)", `0.1`},
		{"float64", `[2.55]`, "decimal(6,1)", `!does not fit`},
		{"float64", `["inf"]`, "decimal(6,1)", `!Infinity`},
		{"decimal(6,2)", `[2.50,-2.50]`, "decimal(6,1)", `2.5,-2.5`},
		{"decimal(6,2)", `[2.55]`, "decimal(6,1)", `!does not fit`},
		{"decimal(6,2)", `[-2.55]`, "decimal(38,30)", `-2.550000000000000000000000000000`},
		{"decimal(6,3)", `[1.000]`, "int8", `1`},
		{"decimal(38,20)", `[0.1]`, "float64", `0.1`},
		{"decimal(38,20)", `[0.10000000000000000001]`, "float64", `!does not fit`},
		{"binary", `["\\xff"]`, "string", `!UTF-8`},
		{"date", `["2024-01-31"]`, "timestamp", `"2024-01-31T00:00:00Z"`},
		{"timestamp", `["1960-01-31"]`, "date", `"1960-01-31"`},
		{"timestamp", `["2024-01-31 00:00:01"]`, "date", `!time of day`},
		{"struct<b:int8,A:int8,x:int8>", `[{"b":20,"A":10,"x":1},null]`, "struct<a:int64,b:int64,c:date>",
			`{"a":10,"b":20,"c":null},null`},
		{"array<struct<a:struct<b:int16>>>", `[[{"a":{"b":300}}]]`, "array<struct<a:struct<b:int8>>>",
			`!field "a.b": value "300"`},
		{"map<string,int8>", `[{"":1}]`, "map<int8,int8>", `!key of a map`},
		{"array<int8>", `[[1]]`, "string", `!cannot be cast`},
	} {
		if got := outcome(t, arrowtest.Array(t, c.from, c.values), c.to, cast.Options{}); !matches(got, c.want) {
			t.Errorf("%s %s to %s: got %s, want %s", c.from, c.values, c.to, got, c.want)
		}
	}
}

func TestNanosecondsNeedTheFlag(t *testing.T) {
	column := fromJSON(t, arrow.FixedWidthTypes.Timestamp_ns, `[-1]`)
	if got := outcome(t, column, "timestamp", cast.Options{}); !matches(got, "!--truncate-timestamps") {
		t.Error(got)
	}
	if got := outcome(t, column, "timestamp",
		cast.Options{TruncateTimestamps: true}); got != `"1969-12-31T23:59:59.999999Z"` {
		t.Error(got)
	}
}

func TestZonelessTimesTakeTheTimeZone(t *testing.T) {
	options := cast.Options{TimeZone: time.FixedZone("", 3600)}
	if got := outcome(t, arrowtest.Array(t, "timestamp_ntz", `["2024-01-31 12:00"]`), "timestamp",
		options); got != `"2024-01-31T11:00:00Z"` {
		t.Error(got)
	}
}

func TestInvalidUTF8InAStringArray(t *testing.T) {
	// Together, the two values are valid.
	column := batch.Parts{Values: []byte("é"), Offsets: []int32{0, 1, 2}}.Array(stringType, 2)
	if got := outcome(t, column, "string", cast.Options{}); !matches(got, "!UTF-8") {
		t.Error(got)
	}
}

func TestHiddenValuesCannotFail(t *testing.T) {
	values := fromJSON(t, int64Type, `[999,1,null]`)
	dictionaryType := &arrow.DictionaryType{IndexType: int8Type, ValueType: int64Type}
	secondAndThird := []byte{0b110}
	for name, c := range map[string]struct {
		column   arrow.Array
		to, want string
	}{
		"dictionary": {array.NewDictionaryArray(dictionaryType, fromJSON(t, int8Type, `[1,2,null]`), values), "int8",
			`1,null,null`},
		"runs": {array.NewRunEndEncodedArray(fromJSON(t, int32Type, `[2,4,5]`), values, 3, 2), "int8",
			`1,1,null`},
		"struct": {
			batch.Parts{Valid: secondAndThird,
				Children: []arrow.ArrayData{values.Data()}}.Array(arrowtest.Type(t, "struct<a:int64>"), 3),
			"struct<a:int8>", `null,{"a":1},{"a":null}`,
		},
		"list": {
			batch.Parts{Valid: []byte{0b101}, Offsets: []int32{0, 1, 2, 3},
				Children: []arrow.ArrayData{fromJSON(t, int64Type, `[1,999,2]`).Data()}}.
				Array(arrow.ListOf(int64Type), 3),
			"array<int8>", `[1],null,[2]`,
		},
	} {
		if got := outcome(t, c.column, c.to, cast.Options{}); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestUnionsAreCastLikeTheirValues(t *testing.T) {
	members := []arrow.Field{{Name: "i", Type: int32Type, Nullable: true},
		{Name: "s", Type: stringType, Nullable: true}}
	codes := []arrow.UnionTypeCode{3, 5}
	for _, union := range []arrow.DataType{arrow.DenseUnionOf(members, codes), arrow.SparseUnionOf(members, codes)} {
		column := array.NewSlice(fromJSON(t, union, `[[5,"x"],[3,1],[5,"2"],[3,null],[5,null]]`), 1, 5)
		if got := outcome(t, column, "int64", cast.Options{}); got != `1,2,null,null` {
			t.Errorf("%s: got %s", union, got)
		}
		if _, err := cast.StoredType(union); err == nil {
			t.Errorf("%s has a stored type", union)
		}
	}
}

func TestErrorsNameTheOuterRow(t *testing.T) {
	for _, c := range []struct {
		column arrow.Array
		to     arrow.DataType
	}{
		{fromJSON(t, arrow.ListOf(int64Type), `[[1,2,3],[],[300]]`), arrow.ListOf(int8Type)},
		{fromJSON(t, stringType, `["[1,2,3]",null,"[300]"]`), arrow.ListOf(int8Type)},
		{fromJSON(t, &arrow.DictionaryType{IndexType: int8Type, ValueType: int64Type}, `[1,1,300]`), int8Type},
		{fromJSON(t, arrow.RunEndEncodedOf(int32Type, int64Type), `[1,1,300]`), int8Type},
	} {
		_, err := cast.To(c.column, c.to, cast.Options{})
		if e, ok := errors.AsType[*cast.RowError](err); !ok || e.Row != 2 || e.Value != "300" {
			t.Errorf("%s: got %#v", c.column.DataType(), err)
		}
	}
}

func TestEveryFloat16RoundTrips(t *testing.T) {
	halves := make([]uint16, 1<<16)
	for i := range halves {
		halves[i] = uint16(i)
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(halves))}
	column := array.MakeFromData(array.NewData(arrow.FixedWidthTypes.Float16, len(halves), buffers, nil, 0, 0))
	stored, err := cast.To(column, arrow.PrimitiveTypes.Float32, cast.Options{})
	if err != nil {
		t.Fatal(err)
	}
	restored, err := cast.Restore(stored, column.DataType())
	if err != nil {
		t.Fatal(err)
	}
	floats := stored.(*array.Float32).Values()
	for i, half := range arrow.GetValues[uint16](restored.Data(), 1) {
		if half != halves[i] && !math.IsNaN(float64(floats[i])) {
			t.Fatalf("%#x came back as %#x", i, half)
		}
	}
	if floats[1] != 0x1p-24 || floats[0x3c00] != 1 {
		t.Errorf("got %v and %v", floats[1], floats[0x3c00])
	}
}

func TestRestoreFollowsTheTable(t *testing.T) {
	declared := arrow.StructOf(arrow.Field{Name: "a", Type: uint8Type, Nullable: true},
		arrow.Field{Name: "b", Type: arrow.Null, Nullable: true})
	restored, err := cast.Restore(arrowtest.Array(t, "struct<a:int16,b:string,c:date>", `[{"a":1}]`), declared)
	if err != nil || cast.TypeName(restored.DataType()) != "struct<a:uint8,b:string,c:date>" {
		t.Errorf("got %v, %v", restored, err)
	}
	if _, err := cast.Restore(arrowtest.Array(t, "int16", `[300]`), uint8Type); err == nil {
		t.Error("300 became a uint8")
	}
	if _, err := cast.Restore(arrowtest.Array(t, "array<int8>", `[[1]]`),
		arrow.FixedSizeListOf(2, int8Type)); err == nil {
		t.Error("one element became two")
	}
}

func TestFormattedValuesReadBack(t *testing.T) {
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 0))
		column := arrowtest.RandomArray(r, arrowtest.RandomType(r, int(seed%3)), 60, 0.1)
		texts := array.NewStringBuilder(memory.DefaultAllocator)
		for row := range column.Len() {
			texts.AppendValues([]string{batch.Format(column, row)}, []bool{column.IsValid(row)})
		}
		got := outcome(t, texts.NewArray(), cast.TypeName(column.DataType()), cast.Options{})
		if want := strings.Join(arrowtest.Values(column), ","); got != want {
			t.Fatalf("seed %d, %s:\n got %.300s\nwant %.300s", seed, column.DataType(), got, want)
		}
	}
}
