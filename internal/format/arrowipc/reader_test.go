package arrowipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

var (
	text        = arrow.BinaryTypes.String
	integer     = arrow.PrimitiveTypes.Int32
	encodedText = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint16, ValueType: text}
)

func column(dataType arrow.DataType, values string) arrow.Array {
	built, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader("["+values+"]"))
	return must.Get(built, err)
}

func record(values arrow.Array) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: values.DataType(), Nullable: true}}, nil)
	return array.NewRecordBatch(schema, []arrow.Array{values}, int64(values.Len()))
}

func write(asFile bool, options []ipc.Option, columns ...arrow.Array) []byte {
	var out bytes.Buffer
	options = append(options, ipc.WithSchema(record(columns[0]).Schema()))
	var w interface {
		Write(arrow.RecordBatch) error
		Close() error
	} = ipc.NewWriter(&out, options...)
	if asFile {
		w = must.Get(ipc.NewFileWriter(&out, options...))
	}
	for _, values := range columns {
		must.Succeed(w.Write(record(values)))
	}
	must.Succeed(w.Close())
	return out.Bytes()
}

// readAll passes each window, of about so many bytes, to visit.
func readAll(t testing.TB, data []byte, windowBytes int64, visit func(arrow.RecordBatch) error) (err error) {
	var r *Reader
	pool := must.Get(memlimit.NewPool(memlimit.Limits{MaxTempDirSize: 100 << 20}))
	if IsFile(data) {
		r, err = OpenFile(t.Context(), pool, "s.arrow", blob.FromBytes(data))
	} else {
		r, err = OpenStream(t.Context(), pool, "s.arrow", bytes.NewReader(data))
	}
	if err != nil {
		return err
	}
	defer r.Close()
	for r.windowBytes = windowBytes; err == nil; {
		var rows arrow.RecordBatch
		rows, err = r.Next()
		if err == nil {
			err = visit(rows)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return err
}

func spell(columns ...arrow.Array) (values []string) {
	for _, c := range columns {
		for i := range c.Len() {
			values = append(values, c.ValueStr(i))
		}
	}
	return values
}

func expectValues(t *testing.T, data []byte, windowBytes int64, want ...arrow.Array) (windows int) {
	t.Helper()
	var got []string
	err := readAll(t, data, windowBytes, func(rows arrow.RecordBatch) error {
		got, windows = append(got, spell(rows.Column(0))...), windows+1
		return nil
	})
	if got, want := strings.Join(got, "|"), strings.Join(spell(want...), "|"); err != nil || got != want {
		t.Fatalf("%v\n got %.300s\nwant %.300s", err, got, want)
	}
	return windows
}

func everyLayout() (columns []arrow.Array) {
	const texts = `"a",null,"","a value too long to be inline","another that is too long"`
	const lists = `[1,null],null,[],[2,3,4]`
	members := []arrow.Field{{Name: "i", Type: integer, Nullable: true}, {Name: "s", Type: text, Nullable: true}}
	codes := []arrow.UnionTypeCode{3, 5}
	for _, c := range []struct {
		dataType arrow.DataType
		values   string
	}{
		{arrow.Null, `null`},
		{arrow.FixedWidthTypes.Boolean, `true,null,false`},
		{arrow.PrimitiveTypes.Uint64, `1,null,3`},
		{&arrow.Decimal256Type{Precision: 40, Scale: 1}, `"1.5",null`},
		{&arrow.FixedSizeBinaryType{ByteWidth: 3}, `"YWJj",null`},
		{extensions.NewUUIDType(), `"00000000-0000-0000-0000-000000000001",null`},
		{text, texts},
		{arrow.BinaryTypes.LargeString, texts},
		{arrow.BinaryTypes.StringView, texts},
		{encodedText, texts},
		{arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int16, text), `"a","a","a",null,"b","b"`},
		{arrow.ListOf(integer), lists},
		{arrow.LargeListOf(integer), lists},
		{arrow.ListViewOf(integer), lists},
		{arrow.LargeListViewOf(integer), lists},
		{arrow.ListOf(encodedText), `["a",null],null,[],["b"]`},
		{arrow.FixedSizeListOf(2, integer), `[1,2],null,[null,3]`},
		{arrow.MapOf(text, integer), `[{"key":"a","value":1}],null,[]`},
		{arrow.StructOf(members...), `{"i":1,"s":"a"},null,{"i":null,"s":"b"}`},
		{arrow.SparseUnionOf(members, codes), `[3,1],[5,"a"],[5,null]`},
		{arrow.DenseUnionOf(members, codes), `[3,1],[5,"a"],[5,null]`},
	} {
		columns = append(columns, column(c.dataType, strings.Repeat(c.values+",", 6)+c.values))
	}
	return columns
}

func TestEveryLayoutInWindowsOfAnySize(t *testing.T) {
	for _, values := range everyLayout() {
		t.Run(values.DataType().String(), func(t *testing.T) {
			for _, options := range [][]ipc.Option{nil, {ipc.WithLZ4()}, {ipc.WithZstd()}} {
				for _, windowBytes := range []int64{1, 50, 1 << 20} {
					expectValues(t, write(false, options, values, values), windowBytes, values, values)
					expectValues(t, write(true, options, values), windowBytes, values)
				}
			}
		})
	}
}

func encoded(indices string, values arrow.Array) arrow.Array {
	return array.NewDictionaryArray(encodedText, column(encodedText.IndexType, indices), values)
}

func TestDictionaryDeltasAndReplacements(t *testing.T) {
	for _, padding := range []int{0, loadedDictionaryBytes / 3} {
		values := func(letters string) arrow.Array {
			builder := array.NewStringBuilder(memory.DefaultAllocator)
			for _, letter := range letters {
				builder.Append(string(letter) + strings.Repeat("x", padding))
			}
			return builder.NewArray()
		}
		batches := []arrow.Array{encoded("1,0", values("ab")), encoded("3,null,1,2", values("abcd")),
			encoded("0", values("z"))}
		expectValues(t, write(false, []ipc.Option{ipc.WithDictionaryDeltas(true)}, batches...), 16<<20, batches...)
	}
}

func TestLargeBatchComesInWindows(t *testing.T) {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range 100 {
		builder.Append(strings.Repeat(fmt.Sprint(i%10), 100<<10))
	}
	values := builder.NewArray()
	for _, data := range [][]byte{write(false, nil, values), write(true, []ipc.Option{ipc.WithZstd()}, values)} {
		if windows := expectValues(t, data, 1<<20, values); windows < 10 {
			t.Errorf("10 MiB came in %d windows", windows)
		}
	}
}

func TestDamage(t *testing.T) {
	values := column(text, `"abc","de"`)
	stream := write(false, nil, values)
	offsets := bytes.Index(stream, []byte{3, 0, 0, 0, 5, 0, 0, 0})
	patched := func(data []byte, at int, v uint64) []byte {
		data = bytes.Clone(data)
		binary.LittleEndian.PutUint64(data[at:], v)
		return data
	}
	compressed := write(false, []ipc.Option{ipc.WithZstd()}, values)
	for want, data := range map[string][]byte{
		"cut short":              stream[:len(stream)-12],
		"more bytes follow":      append(bytes.Clone(stream), stream...),
		"absurd size":            patched(stream, 4, 1<<31-1),
		"offsets of an array":    patched(stream, offsets, 2<<32|3),
		"shorter than its array": patched(stream, offsets, 1<<62|3),
		"it is cut short":        patched(compressed, bytes.Index(compressed, []byte("\x28\xb5\x2f\xfd"))-8, 1<<60),
	} {
		err := readAll(t, data, 1<<20, func(arrow.RecordBatch) error { return nil })
		if err == nil || errs.KindOf(err) != errs.Data || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// What the reader hands out must be safe to cast.
func FuzzReader(f *testing.F) {
	for i, values := range everyLayout() {
		f.Add(write(i%4 == 0, nil, values))
	}
	f.Add(write(true, []ipc.Option{ipc.WithLZ4()}, column(text, `"a"`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		windows := 0
		err := readAll(t, data, 1<<16, func(rows arrow.RecordBatch) error {
			for _, values := range rows.Columns() {
				if stored, err := cast.StoredType(values.DataType()); err == nil {
					_, _ = cast.To(values, stored, cast.Options{})
				}
			}
			windows++
			if windows > 10 {
				return io.EOF
			}
			return nil
		})
		if err != nil && errs.KindOf(err) != errs.Data && errs.KindOf(err) != errs.Limit {
			t.Fatal(err)
		}
	})
}
