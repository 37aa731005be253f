package text

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomCSV is regular but for about one field in so many.
func randomCSV(random *rand.Rand, delimiter, newline string, width, oddOneIn int) []byte {
	var names []string
	quote := oneOf(random, "", `"`)
	for i := range width {
		names = append(names, fmt.Sprintf("%sc%d%[1]s", quote, i))
	}
	header := strings.Join(names, delimiter) + newline
	data := []byte(header)
	for field := range width * random.IntN(oneOf(random, 20, 1500)) {
		value := oneOf(random, "7", "", "NULL", "2024-01-31", "n", "é.", strings.Repeat("x", random.IntN(140)))
		if quote != "" || random.IntN(3) == 0 {
			value = `"` + value + oneOf(random, "", "", "", `""`, `""""`, delimiter, delimiter+`""`+delimiter) + `"`
		}
		if random.IntN(oddOneIn) == 0 {
			value = oneOf(random, `5" disk`, `"a" `, `"a"b`, `"`, "\r", "\n", "\r\n", "\"a\nb\r\"", "\x00", " ", "bare",
				newline+header, delimiter, "\x1a", "a"+newline+strings.Repeat(delimiter, width-1)+newline)
		}
		data = append(data, value+delimiter...)
		if field%width == width-1 {
			data = append(data[:len(data)-1], newline...)
		}
	}
	return data
}

func newSpool(tb testing.TB) *spool.Spool {
	into := spool.New(must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: 1 << 30})))
	tb.Cleanup(into.Close)
	return into
}

// parseFirstChunk returns all that parsing shows. A chunk that counts as garbled is read byte by byte.
func parseFirstChunk(t *testing.T, data []byte, options Options, byteByByte bool) (outcome []any) {
	input := &splitter{name: "f", stream: bytes.NewReader(data), line: 1, newline: '\n'}
	syntax, err := detect(input, options)
	if err != nil {
		return nil
	}
	in, err := input.next(new([]byte), syntax.cut)
	if err != nil {
		return nil
	}
	in.isGarbled = byteByByte
	in.malformed = func(record []byte, err error) error {
		outcome = append(outcome, string(record), err.Error())
		return nil
	}
	into := newSpool(t)
	out, file := &blockBuilder{writer: into.NewWriter()}, &File{}
	err = syntax.parse(in, out)
	file.addBlocks(out.blocks)
	return append(outcome, fmt.Sprint(err), file, out.traits, syntax.(*csvSyntax).seen)
}

func TestRegularRowsAreReadAsAnyOthers(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 1))
		delimiter, newline := oneOf(random, ",", ";", "\t"), oneOf(random, "\n", "\n", "\r\n", "\r")
		data := randomCSV(random, delimiter, newline, 1+random.IntN(6), oneOf(random, 30, 1000, 1<<30))
		options := Options{
			Delimiter: delimiter[0], NullText: oneOf(random, nil, nil, []string{"7", ""}), SkipRows: new(0),
			Quote: oneOf(random, nil, nil, new(byte('"')), new(byte(0))), BlankRows: oneOf(random, "", Keep),
		}
		if !reflect.DeepEqual(parseFirstChunk(t, data, options, false), parseFirstChunk(t, data, options, true)) {
			t.Fatalf("seed %d: %.2000q is read in two ways", seed, data)
		}
		d := dialect{delimiter: delimiter[0], quote: '"'}
		for range 10 {
			start := data[:random.IntN(len(data)+1)]
			if got, want := d.cut(start), d.cutQuoted(start); got != want {
				t.Fatalf("seed %d: %d bytes are cut at %d, not %d", seed, len(start), got, want)
			}
		}
	}
}

func TestRegularRowsTakeQuotesAndCRLF(t *testing.T) {
	c := &csvSyntax{dialect: dialect{delimiter: ',', quote: '"'}, names: []string{"a", "b"}, named: 2}
	data := strings.Repeat("1,\"a,\"\"b\"\"\n\"\r\n\"\",\n", 100)
	out := &blockBuilder{}
	out.grow(3)
	in := chunk{data: slices.Grow([]byte(data+`2,5" disk`+"\n"), paddingBytes), newline: '\n'}
	if end := c.regularRows(in, 0, out, new(csvFindings)); end != len(data) {
		t.Fatalf("the regular rows end at %d, not %d", end, len(data))
	}
}

func TestUsualValuesAreSurveyedAsAnyOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for round := range 4000 {
		kinds := [][]string{
			{"0", "-17", "12345678901", "007", "123456789012345678", "0.5", "-12.250", "1.234", "5.", "1,5", "00.1"},
			{"2024-01-31", "2024-02-30", "2024-01-31 10:00:00", "2024-01-31T10:00:00.5Z", "01/02/2024"},
			{"true", "FALSE", "t"},
		}[round%3]
		var column textBuilder
		var want, got scalars
		for range 2 + random.IntN(8) {
			value := oneOf(random, kinds[:1+random.IntN(len(kinds))]...)
			column.data = append(column.data, value...)
			column.end()
			want.add(value, true, "", Example{})
		}
		values := column.array()
		for row := got.addUsual(values, 0, true); row < values.Len(); row = got.addUsual(values, row+1, true) {
			got.add(parse.TextsOf(values).At(row), true, "", Example{})
		}
		if got != want {
			t.Fatalf("%s is surveyed as %+v, not %+v", values, got, want)
		}
	}
}

// BenchmarkRead cuts a file of sales into columns of text in memory, on one core.
func BenchmarkRead(b *testing.B) {
	for _, format := range []struct{ name, header, row string }{
		{"csv", "id,line,price,day,time,note\n", "%d,%d,%.2f,2024-01-%02d,2024-01-31 10:00:%02[4]d,%s\n"},
		{"quoted", "id,line,price,day,time,note\n", `"%d","%d","%.2f","2024-01-%02d","10:00:%02[4]d","%s, so"` + "\n"},
		{"jsonl", "", `{"id":%d,"line":%d,"price":%.2f,"day":"2024-01-%02d","at":"10:00:%02[4]d","note":"%s"}` + "\n"},
	} {
		random, data := rand.New(rand.NewPCG(1, 2)), []byte(format.header)
		for row := 0; len(data) < 16<<20; row++ {
			note := strings.Repeat("word ", 8)[:1+random.IntN(39)]
			data = fmt.Appendf(data, format.row, row/4, row%4, 1e4*random.Float64(), 1+random.IntN(31), note)
		}
		b.Run(format.name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			into := newSpool(b)
			for b.Loop() {
				must.Get(Read(b.Context(), "f", bufio.NewReader(bytes.NewReader(data)), Options{}, into, 1))
				into.Close()
			}
		})
	}
}
