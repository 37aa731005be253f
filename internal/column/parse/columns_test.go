package parse_test

import (
	"fmt"
	"strings"
	"testing"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
)

func TestColumns(t *testing.T) {
	for text, want := range map[string]string{
		"id bigint, tags map<string, int>,\n":          "id int64, tags map<string,int32>",
		"key varchar(9) NOT NULL, check boolean;":      "key string!, check boolean",
		"\ufeff(\"a, b\" numeric(6, 2), `c--` text[])": "a, b decimal(6,2), c-- array<string>",
		`-- orders, as dumped
		CREATE TABLE IF NOT EXISTS shop.orders (
			id int(11) unsigned NOT NULL AUTO_INCREMENT, /* the key,
			of course */ note character varying(20) DEFAULT 'not null, really' CHECK (note IS NOT NULL),
			at timestamp(3) without time zone DEFAULT now(),
			PRIMARY KEY (id, at), KEY by_note (note)
		) ENGINE=InnoDB;`: "id int64!, note string, at timestamp_ntz",
		"id int\nname text":     `line 2: unexpected "name" after the type of column "id"; is a comma missing?`,
		"a int, A int":          `line 1: column "A" is named twice`,
		"a int,\n\nb":           `line 3: column "b" has no known type`,
		"create table t (a int": "line 1: write a list",
		"-- nothing":            "line 1: write a list",
	} {
		fields, line, err := parse.Columns(text)
		var list []string
		for _, field := range fields {
			list = append(list, field.Name+" "+cast.TypeName(field.Type)+map[bool]string{false: "!"}[field.Nullable])
		}
		got := strings.Join(list, ", ")
		if err != nil {
			got = fmt.Sprintf("line %d: %v", line, err)
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) {
			t.Errorf("%q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}
