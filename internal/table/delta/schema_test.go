package delta

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func structOf(fields ...string) string {
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

func fieldOf(name, dataType, metadata string) string {
	return `{"name":"` + name + `","type":` + dataType + `,"nullable":true,"metadata":{` + metadata + `}}`
}

func TestEveryStoredTypeSurvivesItsJSON(t *testing.T) {
	fields := arrowtest.Schema(t, "l array<struct<a:int32>>, m map<string,array<date>>").Fields()
	for i, primitive := range arrowtest.Primitives() {
		fields = append(fields, arrow.Field{Name: "a b." + string(rune('a'+i)), Type: primitive, Nullable: true})
	}
	stored := arrow.NewSchema(fields, nil)
	created, err := schema.FromArrow(stored, nil)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := ParseSchema(SchemaString(created), schema.MappingNone)
	if err != nil || !parsed.Arrow().Equal(stored) {
		t.Fatalf("got %v, %v; want %v", parsed, err, stored)
	}
}

func TestDeclaredTypeLastsWhileItFits(t *testing.T) {
	declared := arrow.StructOf(arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Uint8, Nullable: true})
	s, err := schema.FromArrow(arrowtest.Schema(t, "s struct<a:int16>"), []arrow.DataType{declared})
	if err != nil || !arrow.TypeEqual(s.Declared(0), declared) {
		t.Fatal(s.Declared(0), err)
	}
	grown, _, err := s.Extend(arrowtest.Schema(t, "s struct<b:int16>"), nil, 0)
	want := arrow.StructOf(declared.Field(0), arrow.Field{Name: "b", Type: arrow.PrimitiveTypes.Int16, Nullable: true})
	if err != nil || !arrow.TypeEqual(grown.Declared(0), want) {
		t.Fatal(grown.Declared(0), err)
	}
}

func TestExtendWithMapping(t *testing.T) {
	mapped := func(id, name string) string {
		return `"delta.columnMapping.id":` + id + `,"delta.columnMapping.physicalName":"` + name + `"`
	}
	list := `{"type":"array","elementType":` + structOf(fieldOf("x", `"long"`,
		mapped("7", "px"))) + `,"containsNull":false}`
	text := structOf(fieldOf("items", list, mapped("1", "pi")+`,"theirs":12345678901234567890`))
	s, err := ParseSchema(text, schema.MappingID)
	if err != nil {
		t.Fatal(err)
	}
	wanted := arrowtest.Schema(t, "ITEMS array<struct<y:string,X:int64>>, extra struct<z:date>")
	if missing := s.Missing(wanted); !slices.Equal(missing, []string{"ITEMS.y", "extra"}) {
		t.Errorf("missing %q", missing)
	}
	grown, lastID, err := s.Extend(wanted, nil, 3)
	if err != nil || lastID != 10 {
		t.Fatalf("last id %d, %v", lastID, err)
	}
	if want := arrowtest.Schema(t,
		"items array<struct<x:int64,y:string>>, extra struct<z:date>"); !grown.Arrow().Equal(want) {
		t.Errorf("got %v", grown.Arrow())
	}
	items := grown.Physical().Field(0)
	if id, _ := items.Metadata.GetValue(parquet.FieldIDKey); items.Name != "pi" || id != "1" ||
		items.Type.(*arrow.ListType).ElemField().Nullable {
		t.Errorf("physical %v", items)
	}
	if !strings.Contains(SchemaString(grown), `"theirs":12345678901234567890`) || len(s.Missing(wanted)) != 2 {
		t.Errorf("lost metadata, or changed the old schema: %s", SchemaString(grown))
	}
}

func TestExtendKeepsAUserDefinedType(t *testing.T) {
	vector := `{"type":"udt","class":"VectorUDT","sqlType":` + structOf(fieldOf("size", `"integer"`, "")) + `}`
	s := must.Get(ParseSchema(structOf(fieldOf("v", vector, "")), schema.MappingNone))
	grown, _, err := s.Extend(arrowtest.Schema(t, "v struct<size:int32>, extra int64"), nil, 0)
	if err != nil || !strings.Contains(SchemaString(grown), `"class":"VectorUDT"`) || grown.Arrow().NumFields() != 2 {
		t.Errorf("%v, %v", grown, err)
	}
	_, _, err = s.Extend(arrowtest.Schema(t, "v struct<more:int32>"), nil, 0)
	must.Fail(t, err, errs.Data, "v.more")
}

func TestRulesOfFields(t *testing.T) {
	inner := fieldOf("b", `"string"`,
		`"__CHAR_VARCHAR_TYPE_STRING":"varchar(12)","delta.invariants":"{\"expression\":{\"expression\":\"a.b > `+
			`''\"}}"`)
	s, err := ParseSchema(structOf(fieldOf("a", structOf(inner), ""),
		fieldOf("g", `"double"`,
			`"delta.generationExpression":"1","CURRENT_DEFAULT":"2",`+
				`"delta.typeChanges":[{"fromType":"float","toType":"double"}]`)), schema.MappingNone)
	if err != nil {
		t.Fatal(err)
	}
	if b, _ := s.Field([]string{"a", "b"}); b.MaxLength != 12 || b.Invariant != "a.b > ''" {
		t.Errorf("%+v", b)
	}
	if g, _ := s.Field([]string{"g"}); g.Generated != "1" || g.Default != "2" || !g.Widened {
		t.Errorf("%+v", g)
	}
}

func TestSchemaRefusals(t *testing.T) {
	for _, c := range []struct {
		text string
		kind errs.Kind
		says string
	}{
		{structOf(fieldOf("v", `"geometry"`, "")), errs.Unsupported, "geometry"},
		{structOf(fieldOf("d", `"decimal(39,0)"`, "")), errs.Unsupported, `"d"`},
		{structOf(fieldOf("n", `"integer"`, `"delta.typeChanges":[{"fromType":"long","toType":"integer"}]`)),
			errs.Unsupported, "typeWidening"},
		{structOf(fieldOf("n", strings.Repeat(`{"type":"array","elementType":`, 300)+`"long"`+strings.Repeat("}", 300),
			"")), errs.Unsupported, "nested"},
		{`{"type":"struct","fields":[{`, errs.Data, "damaged"},
		{`"long"`, errs.Data, "struct"},
	} {
		if _, err := ParseSchema(c.text, schema.MappingNone); err == nil || errs.KindOf(err) != c.kind ||
			!strings.Contains(err.Error(), c.says) {
			t.Errorf("%.80s: %v", c.text, err)
		}
	}
	if _, err := schema.FromArrow(arrowtest.Schema(t, "id int64, ID int64"), nil); err == nil ||
		errs.KindOf(err) != errs.Data {
		t.Errorf("names that differ in case: %v", err)
	}
}

func FuzzParseSchema(f *testing.F) {
	f.Add(structOf(fieldOf("m", `{"type":"map","keyType":"string","valueType":"decimal(6,1)","valueContainsNull":true}`,
		"")))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseSchema(text, schema.MappingNone)
		if err != nil {
			return
		}
		again, err := ParseSchema(SchemaString(s), schema.MappingNone)
		if err != nil || !again.Arrow().Equal(s.Arrow()) {
			t.Fatalf("written and read again: %v", err)
		}
	})
}
