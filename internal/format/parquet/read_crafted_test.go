package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/arrowipc"
	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

// craftedFile is a file of one column and one page, for what no library will write.
type craftedFile struct {
	meta   format.FileMetaData
	header format.PageHeader
	body   []byte
}

func craft(physical format.Type, logical format.LogicalTypeValue, rows int, body []byte) *craftedFile {
	return &craftedFile{
		body: body,
		header: format.PageHeader{UncompressedPageSize: int32(len(body)),
			DataPageHeader: thrift.New(format.DataPageHeader{
				NumValues: int32(rows), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
			})},
		meta: format.FileMetaData{
			Schema: []format.SchemaElement{
				{Name: "root", NumChildren: thrift.New[int32](1)},
				{Name: "v", Type: thrift.New(physical), RepetitionType: thrift.New(format.Required),
					LogicalType: format.LogicalType{Value: logical}},
			},
			RowGroups: []format.RowGroup{{NumRows: int64(rows), Columns: []format.ColumnChunk{{
				MetaData: format.ColumnMetaData{Type: physical, NumValues: int64(rows), DataPageOffset: 4,
					TotalUncompressedSize: math.MaxInt32},
			}}}},
			ColumnOrders: []format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}},
		},
	}
}

func (c *craftedFile) chunk() *format.ColumnMetaData { return &c.meta.RowGroups[0].Columns[0].MetaData }

func (c *craftedFile) with(change func(*craftedFile)) *craftedFile {
	change(c)
	return c
}

func (c *craftedFile) bytes() []byte {
	c.header.CompressedPageSize = int32(len(c.body))
	page := append(must.Get(thrift.Marshal(new(thrift.CompactProtocol), &c.header)), c.body...)
	c.chunk().TotalCompressedSize = int64(len(page))
	return withFooter(page, must.Get(thrift.Marshal(new(thrift.CompactProtocol), &c.meta)))
}

func withFooter(pages, footer []byte) []byte {
	return slices.Concat([]byte(fileMagic), pages, footer, plainly(int32(len(footer))), []byte(fileMagic))
}

// plainly encodes numbers, and text with its length.
func plainly(values ...any) (data []byte) {
	for _, v := range values {
		if text, ok := v.(string); ok {
			data = append(append(data, plainly(int32(len(text)))...), text...)
		} else {
			data = must.Get(binary.Append(data, binary.LittleEndian, v))
		}
	}
	return data
}

func repeatedRun(n int, level byte) string {
	return string(append(binary.AppendUvarint(nil, uint64(n)<<1), level))
}

// readEverything uses every part of the reader, and returns the first error.
func readEverything(data []byte) error {
	f, err := Open(blob.FromBytes(data), "test.parquet")
	if err != nil {
		return err
	}
	f.SchemaWithIDs()
	f.DeclaredSchema(arrowipc.ParseSchema)
	var failures []error
	for _, leaf := range f.leaves {
		for group := range f.groups {
			f.GroupBounds(group, leaf.node.path())
			_, err := f.Pages(group, leaf.node.path())
			failures = append(failures, err)
		}
	}
	options := ReadOptions{ValidateText: true, ExactTimestamps: true}
	for _, rows := range [][]int64{nil, {f.rows / 3, f.rows - 1}} {
		cursor, err := f.Cursor(everyColumn(f), options)
		for i := 0; i < 20 && err == nil; i++ {
			var got arrow.RecordBatch
			if rows == nil || f.rows < 2 || i > 0 {
				got, err = cursor.Next(1000)
			} else {
				got, err = cursor.Take(rows)
			}
			for j := 0; err == nil && j < int(got.NumCols()); j++ {
				must.Succeed(array.ValidateFull(got.Column(j)))
			}
		}
		failures = append(failures, endAs(err, nil))
	}
	return cmp.Or(failures...)
}

func TestRefusals(t *testing.T) {
	one := func() *craftedFile { return craft(format.Int32, nil, 1, plainly(int32(1))) }
	list := func(entries int, rep, def string) *craftedFile {
		return craft(format.Boolean, nil, 1, plainly(rep, def, int64(0))).with(func(c *craftedFile) {
			c.meta.Schema[1].RepetitionType.V, c.header.DataPageHeader.V.NumValues,
				c.chunk().NumValues = format.Repeated, int32(entries), int64(entries)
		})
	}
	for want, data := range map[string][]byte{
		"only 0 bytes":            nil,
		"does not end in PAR1":    []byte("id,name\n1,one\n2,two\n"),
		"encrypted":               []byte("PARE........PARE"),
		"the footer claims 40000": slices.Concat([]byte("PAR1...."), plainly(uint32(4e9)), []byte(fileMagic)),
		"cannot be parsed":        withFooter(nil, bytes.Repeat([]byte{0xfc}, 1<<20)),
		"nested more than 127 deep": one().with(func(c *craftedFile) {
			c.meta.Schema = append(slices.Repeat(c.meta.Schema[:1], 500), c.meta.Schema[1])
		}).bytes(),
		`column "v" has a Parquet type that cannot be read: DATE as INT64`: craft(
			format.Int64, &format.DateType{}, 1, plainly(int64(1))).bytes(),
		`column "v": row 2: the text "\xc3" is not valid UTF-8`: craft(
			format.ByteArray, &format.StringType{}, 3, plainly("é", "\xc3", "\xa9")).bytes(),
		"row 1: a timestamp has digits below a microsecond": craft(
			format.Int96, nil, 1, plainly(int64(1), int32(unixJulianDay))).bytes(),
		"Julian day 2147483647": craft(format.Int96, nil, 1,
			plainly(int64(0), int32(math.MaxInt32))).bytes(),
		"200 does not fit": craft(format.Int32,
			&format.IntType{BitWidth: 8, IsSigned: true}, 1, plainly(int32(200))).bytes(),
		"does not fit the column's type, decimal(2, 0)": craft(
			format.ByteArray, &format.DecimalType{Precision: 2}, 1, plainly("\x9c")).bytes(),

		"LZO compression": one().with(func(c *craftedFile) { c.chunk().Codec = format.LZO }).bytes(),
		"encoding 77":     one().with(func(c *craftedFile) { c.header.DataPageHeader.V.Encoding = 77 }).bytes(),
		"checksum":        one().with(func(c *craftedFile) { c.header.CRC = 5 }).bytes(),
		"4 bytes expand to 2000000000": one().with(func(c *craftedFile) {
			c.chunk().Codec, c.header.UncompressedPageSize = format.Snappy, 2e9
		}).bytes(),
		"its values end early": craft(format.ByteArray, nil, 1, plainly(uint32(4e9))).bytes(),
		"index is out of range": one().with(func(c *craftedFile) {
			c.header.DataPageHeader.V.Encoding, c.body = format.RLEDictionary, []byte("\x01"+repeatedRun(1, 0))
		}).bytes(),
		"fewer rows": one().with(func(c *craftedFile) {
			c.meta.RowGroups[0].NumRows,
				c.chunk().NumValues = 2, 2
		}).bytes(),
		"more rows":                   list(2, repeatedRun(2, 0), repeatedRun(2, 1)).bytes(),
		"in the middle of a row":      list(2, repeatedRun(2, 1), repeatedRun(2, 1)).bytes(),
		"do not describe whole lists": list(2, repeatedRun(1, 0)+repeatedRun(1, 1), repeatedRun(2, 0)).bytes(),
		"a level is out of range":     list(1, repeatedRun(1, 0), repeatedRun(1, 2)).bytes(),
		"a row has more than":         list(2e9, repeatedRun(1, 0)+repeatedRun(2e9, 1), repeatedRun(2e9, 0)).bytes(),
	} {
		err := readEverything(data)
		if err == nil || errs.KindOf(err) != errs.Data || !strings.Contains(err.Error(), want) ||
			!strings.HasPrefix(err.Error(), "test.parquet") {
			t.Errorf("got %v, want a data error with %q", err, want)
		}
	}
}

func TestLegacyLayouts(t *testing.T) {
	for want, file := range map[string]*craftedFile{
		"[[7] [(null)] [8]]": craft(format.Int32, nil, 3,
			plainly(byte(0b1010_0000), int32(7), int32(8))).with(func(c *craftedFile) {
			c.meta.Schema[1].RepetitionType.V, c.header.DataPageHeader.V.DefinitionLevelEncoding = format.Optional,
				format.BitPacked
		}),
		"[[-1] [1]]": craft(format.Int96, nil, 2,
			plainly(int64(86400e9-1), int32(unixJulianDay-1), int64(1999), int32(unixJulianDay))),
		"[[65535]]": craft(format.Int32, nil, 1, plainly(int32(65535))).with(func(c *craftedFile) {
			c.meta.Schema[1].ConvertedType = thrift.New(deprecated.Uint16)
		}),
	} {
		if got := fmt.Sprint(readText(t, openData(file.bytes()), 0, ReadOptions{})); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	stored := plainly("\xff", "\x00\xff", strings.Repeat("\xff", 20)+"\xfe", "\x01\x00\x00\x00\x00\x00\x00\x00\x02")
	f := openData(craft(format.ByteArray, &format.DecimalType{Precision: 38}, 4, stored).bytes())
	got := must.Get(must.Get(f.Cursor([]int{0}, ReadOptions{})).Next(4)).Column(0).(*array.Decimal128).Values()
	if want := []decimal128.Num{decimal128.FromI64(-1), decimal128.FromI64(255), decimal128.FromI64(-2),
		decimal128.New(1, 2)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlySoundStatisticsGiveBounds(t *testing.T) {
	modern := func(least, greatest any) format.Statistics {
		return format.Statistics{MinValue: plainly(least), MaxValue: plainly(greatest)}
	}
	legacy := func(least, greatest any) format.Statistics {
		return format.Statistics{Min: plainly(least), Max: plainly(greatest)}
	}
	timestamp := func(unit format.TimeUnitValue) *format.TimestampType {
		return &format.TimestampType{Unit: format.TimeUnit{Value: unit}}
	}
	unsigned, cents := &format.IntType{BitWidth: 32}, &format.DecimalType{Precision: 4, Scale: 2}
	for i, test := range []struct {
		physical format.Type
		logical  format.LogicalTypeValue
		stats    format.Statistics
		writer   string
		min, max value.Value
	}{
		{format.Int32, nil, legacy(int32(-1), int32(2)), "", int64(-1), int64(2)},
		{format.Int32, nil, modern(int32(2), int32(1)), "", nil, nil},
		{format.Int32, nil, modern(int16(1), int32(2)), "", nil, int64(2)},
		{format.Int32, unsigned, legacy(int32(1), int32(2)), "", nil, nil},
		{format.Int32, unsigned, modern(int32(1), int32(-1)), "", int64(1), int64(math.MaxUint32)},
		{format.ByteArray, &format.StringType{}, legacy(byte('a'), byte('b')), "", nil, nil},
		{format.ByteArray, &format.StringType{}, modern(byte('a'), byte('b')), "", "a", "b"},
		{format.ByteArray, &format.GeometryType{}, modern(byte('a'), byte('b')), "", nil, nil},
		{format.ByteArray, cents, modern(int8(-1), int8(2)), "parquet-cpp-arrow version 14.0.1", decimal128.FromI64(-1),
			decimal128.FromI64(2)},
		{format.ByteArray, cents, modern(int8(1), int8(2)), "parquet-cpp version 1.5.1-SNAPSHOT", nil, nil},
		{format.Double, nil, modern(1.0, math.NaN()), "", nil, nil},
		{format.Int96, nil, modern([12]byte{}, [12]byte{1}), "", nil, nil},
		{format.Int64, timestamp(&format.NanoSeconds{}), modern(int64(-1), int64(1001)), "", int64(-1), int64(2)},
		{format.Int64, timestamp(&format.MilliSeconds{}), modern(int64(-1), int64(1e17)), "", int64(-1000), nil},
	} {
		file := craft(test.physical, test.logical, 1, nil)
		file.chunk().Statistics, file.meta.CreatedBy = test.stats, test.writer
		if got := openData(file.bytes()).GroupBounds(0, []string{"v"}); got.Min != test.min || got.Max != test.max {
			t.Errorf("case %d: got %+v, want %v to %v", i, got, test.min, test.max)
		}
	}
}

// Most Snappy encoders work on 64 KiB at a time, which is what lets a reader forget the rest.
func TestHugeSnappyPageTakesLittleMemory(t *testing.T) {
	_, table := typicalTable(3000)
	prose := string(table.Column(7).(*array.String).ValueBytes())
	column := stringsOf(200, func(i int) string { return prose[i:] })
	var plain []byte
	for i := range column.Len() {
		plain = append(plain, plainly(column.(*array.String).Value(i))...)
	}
	file := craft(format.ByteArray, &format.StringType{}, column.Len(), plain)
	file.chunk().Codec, file.body = format.Snappy, binary.AppendUvarint(nil, uint64(len(plain)))
	for part := range slices.Chunk(plain, compress.UsualWindowBytes) {
		block := s2.EncodeSnappy(nil, part)
		_, n := binary.Uvarint(block)
		file.body = append(file.body, block[n:]...)
	}
	file.header.CRC = int32(crc32.ChecksumIEEE(file.body))
	if allocated := expectStrings(t, openData(file.bytes()), column); allocated > 6<<20 {
		t.Errorf("allocated %d bytes for a page of %d", allocated, len(plain))
	}
	file.body[len(file.body)-1]++
	if _, err := must.Get(openData(file.bytes()).Cursor([]int{0}, ReadOptions{})).Next(1); !errors.Is(err,
		errChecksum) {
		t.Errorf("the first row of a damaged page: %v", err)
	}
}

type failingReader struct {
	blob.Reader
	err error
}

func (r *failingReader) ReadAt(dst []byte, offset int64) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	return r.Reader.ReadAt(dst, offset)
}

func TestAnErrorOfTheStoreIsNotDamage(t *testing.T) {
	_, table := typicalTable(1000)
	reader := &failingReader{Reader: blob.FromBytes(writeWithArrow(table))}
	f := must.Get(Open(reader, "test.parquet"))
	reader.err = io.ErrClosedPipe
	if err := scanFile(f, []int{0}, ReadOptions{}, nil); !errors.Is(err, io.ErrClosedPipe) ||
		errs.KindOf(err) != errs.IO {
		t.Errorf("got %v", err)
	}
}

func smallFiles() (files [][]byte) {
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 8))
		files = append(files, writeWithArrow(randomTable(r, 50), randomLayout(r)...))
	}
	_, table := typicalTable(40)
	encodings := &arrowparquet.Encodings
	return append(files, writeTypical(table), declaredFile(),
		writeWithArrow(table, arrowparquet.WithDictionaryDefault(false),
			arrowparquet.WithEncodingFor("id", encodings.DeltaBinaryPacked),
			arrowparquet.WithEncodingFor("uid", encodings.DeltaLengthByteArray),
			arrowparquet.WithEncodingFor("category", encodings.DeltaByteArray),
			arrowparquet.WithEncodingFor("amount", encodings.ByteStreamSplit)))
}

func expectNoPanic(t *testing.T, data []byte) {
	if err := readEverything(data); err != nil && errs.KindOf(err) != errs.Data {
		t.Fatalf("damage gave an error of kind %s: %v", errs.KindOf(err), err)
	}
}

func damageAtRandom(r *rand.Rand, sound []byte, from, to int64) []byte {
	data := slices.Clone(sound)
	for range 1 + r.IntN(2) {
		at := from + r.Int64N(to-from)
		data[at] = pickOne(r, 0, 0xff, data[at]+1, data[at]^1<<r.IntN(8))
	}
	return data
}

// Without checksums, damage may well give other values. It must still give sound arrays or a data error.
func TestRandomDamageNeverPanics(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 9))
	for _, sound := range smallFiles() {
		must.Succeed(readEverything(sound))
		for range 400 {
			expectNoPanic(t, damageAtRandom(r, sound, 0, int64(len(sound))))
		}
	}
}

// The format has checksums for the bodies of pages, and none for their headers or the footer.
func TestRandomDamageIsRefusedOrHarmless(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for _, codec := range []string{"snappy", "zstd", "gzip", "lz4", "none"} {
		schema := modelSchema(r)
		var want [][]any
		for _, field := range schema.Fields() {
			want = append(want, newCellMaker(r).cells(field, 100))
		}
		sound := writeCells(t, schema, WriteOptions{Compression: codec}, want...).Bytes()
		f, refused := openData(sound), 0
		for range 200 {
			var pages pageReader
			pages.reset(f, must.Get(f.chunk(0, pickOne(r, f.leaves...))))
			page := must.Get(pages.next())
			data := damageAtRandom(r, sound, page.bodyOffset(), page.end())
			switch got, err := cellsByCursor(openData(data)); {
			case err == nil:
				requireCells(t, "the cursor", got, want)
			case errs.KindOf(err) != errs.Data || !errors.Is(err, errChecksum):
				t.Fatalf("%s: %v", codec, err)
			default:
				refused++
			}
		}
		if refused < 100 {
			t.Errorf("%s: only %d of 200 damaged files were refused", codec, refused)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range smallFiles() {
		f.Add(data)
	}
	f.Fuzz(expectNoPanic)
}
