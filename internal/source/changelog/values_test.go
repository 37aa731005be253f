package changelog

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func checkSpelling(t *testing.T, spell speller, raw, want string) {
	t.Helper()
	if got, err := spell(nil, []byte(raw)); string(got) != want || err != nil {
		t.Errorf("%s is spelled %q (%v), want %q", raw, got, err, want)
	}
}

func TestDebeziumValuesBySchema(t *testing.T) {
	decimal := func(scale string) connectField {
		return connectField{Name: "org.apache.kafka.connect.data.Decimal", Parameters: map[string]any{"scale": scale}}
	}
	named := func(name string) connectField { return connectField{Name: "io.debezium." + name} }
	for _, c := range []struct {
		field     connectField
		raw, want string
	}{
		{decimal("2"), `"+y4="`, "-12.34"},
		{decimal("3"), `"\/w=="`, "-0.001"},
		{decimal("-2"), `"AQ=="`, "100"},
		{decimal("0"), `"AQAAAAAAAAAA"`, "18446744073709551616"},
		{decimal("1"), `"/wAAAAAAAAAA"`, "-1844674407370955161.6"},
		{decimal("2"), `12.5`, "12.5"},
		{named("data.VariableScaleDecimal"), `{"scale":3,"value":"Bdw="}`, "1.500"},
		{named("time.Date"), `-1`, "1969-12-31"},
		{named("time.Timestamp"), `-1`, "1969-12-31T23:59:59.999"},
		{named("time.NanoTimestamp"), `1000`, "1970-01-01T00:00:00.000001"},
		{named("time.MicroTimestamp"), `9223372036825200000`, "infinity"},
		{named("time.MicroTimestamp"), `-9223372036854775808`, "-infinity"},
		{named("time.Date"), `2146033979`, "infinity"},
		{named("time.Time"), `11045120`, "03:04:05.12"},
		{named("time.MicroTime"), `-3020399000000`, "-838:59:59"},
		{named("time.IsoDate"), `"2024-01-02Z"`, "2024-01-02"},
		{connectField{Type: "bytes"}, `""`, `\x`},
		{connectField{Type: "array", Items: new(named("time.Date"))}, `[0, null]`, `["1970-01-01",null]`},
	} {
		checkSpelling(t, c.field.encoding().spell, c.raw, c.want)
	}
}

func TestDebeziumValuesByTable(t *testing.T) {
	for _, c := range []struct {
		wanted    arrow.DataType
		raw, want string
	}{
		{decimalType(10, 2), `"12.34"`, "12.34"},
		{decimalType(10, 2), `"1234"`, "-26588.24"},
		{decimalType(10, 0), `"1234"`, "1234"},
		{decimalType(10, 3), `{"scale":1,"value":"Dw=="}`, "1.5"},
		{&arrow.TimestampType{Unit: arrow.Millisecond}, `1704164645000`, "2024-01-02T03:04:05"},
		{value.TimestampNTZ, `1704164645000000`, "2024-01-02T03:04:05"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, `1704164645000000000`, "2024-01-02T03:04:05"},
		{value.TimestampNTZ, `-315619200000000`, "1960-01-01T00:00:00"},
		{&arrow.TimestampType{Unit: arrow.Millisecond}, `253402214400000`, "9999-12-31T00:00:00"},
		{value.Timestamp, `"2024-01-02T03:04:05Z"`, "2024-01-02T03:04:05Z"},
		{arrow.ListOf(arrow.BinaryTypes.Binary), `["AQ=="]`, `["\\x01"]`},
	} {
		checkSpelling(t, spellerFor(c.wanted, new(guesses)), c.raw, c.want)
	}
}

func TestAUnitInDoubtIsNeverGuessed(t *testing.T) {
	for _, c := range []struct {
		wanted        arrow.DataType
		raw, unit, is string
	}{
		{value.TimestampNTZ, `1704164645000`, "ms", "2024-01-02T03:04:05"},
		{value.TimestampNTZ, `86400000000`, "us", "1970-01-02T00:00:00"},
		{value.TimestampNTZ, `-31536000000000`, "us", "1969-01-01T00:00:00"},
		{value.TimestampNTZ, `10413792000000`, "ms", "2300-01-01T00:00:00"},
		{value.TimestampNTZ, `1704164645000000000`, "ns", "2024-01-02T03:04:05"},
		{&arrow.TimestampType{Unit: arrow.Millisecond}, `1704164645000000`, "us", "2024-01-02T03:04:05"},
		{arrow.FixedWidthTypes.Time64us, `11045000`, "ms", "03:04:05"},
		{arrow.FixedWidthTypes.Time32ms, `11045000000`, "us", "03:04:05"},
	} {
		var doubts guesses
		_, err := spellerFor(c.wanted, &doubts)(nil, []byte(c.raw))
		must.Succeed(err)
		must.Fail(t, doubts.check("at"), errs.Data, c.is+" in "+c.unit, `--time-unit "at=UNIT"`)
		checkSpelling(t, spellerFor(c.wanted, &guesses{givenUnit: new(timeUnits[c.unit])}), c.raw, c.is)
	}
}

func TestPlaceholderInEveryType(t *testing.T) {
	eachByte := func(spell func(b int64) string) string {
		var items []string
		for _, b := range []byte(placeholder) {
			items = append(items, spell(int64(b)))
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	unscaled := func(n int64) string {
		return base64.StdEncoding.EncodeToString(append([]byte{0}, big.NewInt(n).Bytes()...))
	}
	integers := eachByte(func(b int64) string { return fmt.Sprint(b) })
	for raw, want := range map[string]bool{
		`"` + placeholder + `"`: true,
		`"` + base64.StdEncoding.EncodeToString([]byte(placeholder)) + `"`:    true,
		fmt.Sprintf(`"%x"`, placeholder):                                      true,
		fmt.Sprintf(`%q`, placeholderHstore):                                  true,
		placeholderHstore:                                                     true,
		`["` + placeholderUUID + `"]`:                                         true,
		integers:                                                              true,
		eachByte(func(b int64) string { return fmt.Sprint(b, ".0") }):         true,
		eachByte(func(b int64) string { return `"` + unscaled(100*b) + `"` }): true,
		eachByte(func(b int64) string { return `{"scale":0,"value":"` + unscaled(b) + `"}` }): true,
		eachByte(func(b int64) string { return fmt.Sprint(b, ".25") }):                        false,
		integers[:len(integers)-1] + ",1]":                                                    false,
		`"` + placeholder + ` "`:                                                              false,
		`["` + placeholder + `","a"]`:                                                         false,
	} {
		if isPlaceholder([]byte(raw)) != want {
			t.Errorf("isPlaceholder(%s) is not %t", raw, want)
		}
	}
}

func TestPostgresTypes(t *testing.T) {
	for name, want := range map[string]string{
		"numeric(10,2)": "decimal(10,2)", "numeric": "string", "numeric(2,-3)": "string", "numeric(50,3)": "string",
		"int8":                        "int64",
		"timestamp(3) with time zone": "timestamp", "timestamp without time zone": "timestamp_ntz",
		"integer[]": "array<int32>", "_text": "array<string>", "character varying(20)": "string", "mood": "string",
	} {
		if got := cast.TypeName(postgresEncoding(name).dataType); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}
