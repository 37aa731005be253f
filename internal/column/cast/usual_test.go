package cast_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/testkit/must"
)

func digitsOf(random *rand.Rand, n int) string {
	digits := make([]byte, n)
	for i := range digits {
		digits[i] = "0123456789009"[random.IntN(13)]
	}
	return string(digits)
}

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func randomNumber(random *rand.Rand) string {
	whole := oneOf(random, "", "", "-") + digitsOf(random, random.IntN(1+random.IntN(22)))
	return whole + oneOf(random, "", ".", ",", ".") + digitsOf(random, random.IntN(2)*random.IntN(20))
}

func randomMoment(random *rand.Rand) string {
	text := fmt.Sprintf("%s-%02d-%02d", digitsOf(random, 4), random.IntN(14), 31-random.IntN(1+random.IntN(32)))
	if random.IntN(4) == 0 {
		return text
	}
	text += fmt.Sprintf("%s%02d:%02d:%02d", oneOf(random, " ", "T"), random.IntN(25), random.IntN(61), random.IntN(61))
	return text + oneOf(random, "", "."+digitsOf(random, random.IntN(11))) +
		oneOf(random, "", "", "Z", "+00", "-00:00", "+05:30", "-18", "+19:00", "+01:60", "+0100")
}

func textColumn(values ...string) *array.String {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.AppendValues(values, nil)
	return builder.NewStringArray()
}

// Text with 64-bit offsets is always read a value at a time.
func TestColumnsAreParsedAsSingleValuesAre(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	numbers := []arrow.DataType{
		arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float64,
		&arrow.Decimal128Type{Precision: 9, Scale: 2}, &arrow.Decimal128Type{Precision: 38, Scale: 18},
		&arrow.Decimal128Type{Precision: 20}, &arrow.Decimal128Type{Precision: 38, Scale: 30},
	}
	moments := []arrow.DataType{
		arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_us, &arrow.TimestampType{Unit: arrow.Microsecond},
	}
	for round := range 30_000 {
		text, types := randomNumber(random), numbers
		if round%2 == 0 {
			text, types = randomMoment(random), moments
		}
		if at := random.IntN(4 * (len(text) + 1)); at < len(text) {
			text = text[:at] + oneOf(random, "/", ":", "-", ".", " ", "e", "\xb0", "", "5") + text[at+1:]
		}
		options := cast.Options{
			DecimalMark: "\x00.,"[random.IntN(3)], RoundDecimals: random.IntN(4) == 0, Memory: new(cast.Memory),
			TimeZone: []*time.Location{nil, time.UTC, time.FixedZone("", 3600)}[random.IntN(3)],
		}
		column := array.NewSlice(textColumn(oneOf(random, "", "12.45678", "-2024-01-31"), text), 1, 2)
		for _, to := range types {
			want := outcomeOf(cast.To(asLargeText(text), to, options))
			if got := outcomeOf(cast.To(column, to, options)); got != want {
				t.Fatalf("round %d: %q as %s with %+v is %s, not %s", round, text, to, options, got, want)
			}
		}
	}
}

func asLargeText(text string) arrow.Array {
	builder := array.NewLargeStringBuilder(memory.DefaultAllocator)
	builder.Append(text)
	return builder.NewArray()
}

func outcomeOf(column arrow.Array, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%x", batch.Encode(nil, []arrow.Array{column}, nil))
}

func BenchmarkParseColumn(b *testing.B) {
	random := rand.New(rand.NewPCG(5, 6))
	moment := func() time.Time { return time.UnixMicro(random.Int64N(1e15)).UTC() }
	for _, kind := range []struct {
		to    arrow.DataType
		value func() string
	}{
		{arrow.PrimitiveTypes.Int64, func() string { return fmt.Sprint(random.IntN(1e7)) }},
		{arrow.PrimitiveTypes.Float64, func() string { return fmt.Sprint(1000 * random.Float64()) }},
		{&arrow.Decimal128Type{Precision: 15, Scale: 2}, func() string { return digitsOf(random, 4) + ".25" }},
		{arrow.FixedWidthTypes.Date32, func() string { return moment().Format(time.DateOnly) }},
		{arrow.FixedWidthTypes.Timestamp_us, func() string { return moment().Format(time.RFC3339Nano) }},
	} {
		values := make([]string, 8192)
		for i := range values {
			values[i] = kind.value()
		}
		column, options := textColumn(values...), cast.Options{Memory: new(cast.Memory)}
		b.Run(kind.to.Name(), func(b *testing.B) {
			b.SetBytes(int64(len(strings.Join(values, ""))))
			for b.Loop() {
				must.Get(cast.To(column, kind.to, options))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(values)), "ns/value")
		})
	}
}
