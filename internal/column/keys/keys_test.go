package keys_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/pkg/errs"
)

func compareNullsFirst(a, b any) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return value.Compare(a, b)
}

func int32sOf(numbers []int) (narrow []int32) {
	for _, n := range numbers {
		narrow = append(narrow, int32(n))
	}
	return narrow
}

func TestEveryByteOfATextChangesItsHash(t *testing.T) {
	seen := map[uint64]bool{}
	for n := range 100 {
		for at := -1; at < n; at++ {
			text := make([]byte, n)
			if at >= 0 {
				text[at] = 1
			}
			if seen[keys.HashBytes(text)] {
				t.Fatalf("%x has the hash of another text", text)
			}
			seen[keys.HashBytes(text)] = true
		}
	}
}

func TestBytesCompareAsKeysDo(t *testing.T) {
	var encoded, some keys.Encoded
	var hashes keys.Hashes
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		n, types := r.IntN(40), make([]arrow.DataType, 1+r.IntN(3))
		columns, rows := make([]arrow.Array, len(types)), make([][]any, n)
		for c := range types {
			types[c] = arrowtest.RandomType(r, 0)
			columns[c] = arrowtest.RandomArray(r, types[c], n, float64(r.IntN(2))/4)
			for i := range rows {
				rows[i] = append(rows[i], value.At(columns[c], i))
			}
		}
		encoded.Encode(columns)
		hashes.Hash(columns)
		picked := r.Perm(n)[:n/2]
		some.EncodeRows(columns, int32sOf(picked))
		for i, row := range picked {
			if !bytes.Equal(some.Key(i), encoded.Key(row)) {
				t.Fatalf("seed %d: %v is %x among some rows", seed, rows[row], some.Key(i))
			}
		}
		if !slices.Equal(hashes.HasNull, encoded.HasNull) {
			t.Fatalf("seed %d: the hashes have the nulls %v", seed, hashes.HasNull)
		}
		if encoded.Len() != n {
			t.Fatalf("seed %d: %d keys of %d rows", seed, encoded.Len(), n)
		}
		for i, row := range rows {
			if want := keys.AppendValues(nil, types, row); !bytes.Equal(encoded.Key(i), want) {
				t.Fatalf("seed %d: %v is %x in a batch and %x alone", seed, row, encoded.Key(i), want)
			}
			if hasNull := len(encoded.HasNull) > 0 && encoded.HasNull[i]; hasNull != slices.Contains(row, nil) {
				t.Fatalf("seed %d: HasNull is %v for %v", seed, hasNull, row)
			}
			for j, other := range rows {
				if (hashes.Words[i] == hashes.Words[j]) != bytes.Equal(encoded.Key(i), encoded.Key(j)) {
					t.Fatalf("seed %d: %q and %q hash to %x and %x", seed, row, other, hashes.Words[i], hashes.Words[j])
				}
				if got, want := bytes.Compare(encoded.Key(i), encoded.Key(j)),
					slices.CompareFunc(row, other, compareNullsFirst); got != want {
					t.Fatalf("seed %d: %q and %q compare as %d, want %d", seed, row, other, got, want)
				}
			}
		}
	}
}

// Indexes on disk hold these bytes.
func TestEncodingIsFixed(t *testing.T) {
	for _, c := range []struct{ columns, row, want string }{
		{"a int8", `[-1]`, "017fffffffffffffff"},
		{"a int64", `[-1]`, "017fffffffffffffff"},
		{"a date", `["1970-01-02"]`, "018000000000000001"},
		{"a float32", `[1]`, "01bff0000000000000"},
		{"a float64", `[-1]`, "01400fffffffffffff"},
		{"a decimal(6,1)", `[2.5]`, "0180000000000000000000000000000019"},
		{"a string", `["a\u0000"]`, "016100"},
		{"a string, b boolean, c int32", `["a\u0000", true, null]`, "016100ff00" + "0101" + "00"},
	} {
		var encoded keys.Encoded
		encoded.Encode(arrowtest.Batch(t, c.columns, c.row).Columns())
		if got := hex.EncodeToString(encoded.Key(0)); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.columns, c.row, got, c.want)
		}
	}
}

func TestNullTypeIsNull(t *testing.T) {
	var encoded keys.Encoded
	encoded.Encode([]arrow.Array{array.NewNull(2), arrowtest.Array(t, "string", `[null, ""]`)})
	if !bytes.Equal(encoded.Data, []byte{0, 0, 0, 1}) || !slices.Equal(encoded.HasNull, []bool{true, true}) {
		t.Errorf("got %x, %v", encoded.Data, encoded.HasNull)
	}
}

func TestNestedTypesAreRefused(t *testing.T) {
	if err := keys.Check(arrow.Field{Name: "k", Type: arrowtest.Type(t, "array<int32>")}); err == nil ||
		errs.KindOf(err) != errs.Usage {
		t.Errorf("got %v", err)
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, columns := range []string{"a string", "a int32, b int64", "a string, b date"} {
		b.Run(columns, func(b *testing.B) {
			rows := arrowtest.RandomBatch(rand.New(rand.NewPCG(1, 0)), arrowtest.Schema(b, columns), 8192, 0)
			var encoded keys.Encoded
			for b.Loop() {
				encoded.Encode(rows.Columns())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/8192, "ns/key")
		})
	}
}

func BenchmarkHash(b *testing.B) {
	const rows, keyBytes = 8192, 32
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	for row := range rows {
		texts.Append(fmt.Sprintf("%0*d", keyBytes, row))
	}
	text := texts.NewStringArray()
	integers := arrowtest.RandomBatch(rand.New(rand.NewPCG(1, 0)), arrowtest.Schema(b, "a int64, b int32"), rows, 0)
	var hashes keys.Hashes
	for name, hash := range map[string]func(){
		"integers": func() { hashes.Hash(integers.Columns()) },
		"text":     func() { hashes.Hash([]arrow.Array{text}) },
		"text by xxh3": func() {
			for row := range rows {
				xxh3.HashString(text.Value(row))
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				hash()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/key")
		})
	}
}
