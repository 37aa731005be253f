package parse

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
)

// Columns reads a column list as in SQL, alone or inside CREATE TABLE. It keeps names, types and NOT NULL, and passes
// over comments, defaults and other constraints. An error has the line on which it was found, counted from 1.
func Columns(text string) (fields []arrow.Field, line int, err error) {
	text = withoutComments(strings.TrimPrefix(text, "\ufeff"))
	s := scanner{text: strings.Map(spaceFor, text)}
	fields, err = s.columns()
	return fields, 1 + strings.Count(text[:max(len(text)-len(s.text), 0)], "\n"), err
}

func spaceFor(r rune) rune {
	if r == '\n' || r == '\r' || r == '\t' {
		return ' '
	}
	return r
}

// withoutComments blanks comments, and keeps their line ends.
func withoutComments(text string) string {
	quotesAndComments := regexp.MustCompile("'[^']*'|\"[^\"]*\"|`[^`]*`|--.*|(?s:/\\*.*?\\*/)")
	return quotesAndComments.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '-' || match[0] == '/' {
			return " " + strings.Repeat("\n", strings.Count(match, "\n"))
		}
		return match
	})
}

func (s *scanner) columns() (fields []arrow.Field, err error) {
	if ahead := *s; ahead.phrase("create") && strings.Contains(strings.ToLower(s.text), "table") {
		s.text = s.text[max(strings.IndexByte(s.text, '('), 0):]
	}
	enclosed := s.token('(')
	for more := true; more; more = s.token(',') {
		if s.isTableConstraint() {
			s.skipConstraints()
			continue
		}
		if len(fields) > 0 && strings.Trim(s.text, " ;") == "" {
			break // after a last comma
		}
		field, err := s.column()
		if err != nil {
			return nil, err
		}
		if names.Find(names.Of(fields), field.Name) >= 0 {
			return nil, fmt.Errorf("column %q is named twice", field.Name)
		}
		fields = append(fields, field)
	}
	if len(fields) == 0 || enclosed && !s.token(')') || !enclosed && strings.Trim(s.text, " ;") != "" {
		return nil, errColumnForm
	}
	return fields, nil
}

var errColumnForm = errors.New(`write a list such as "id bigint not null, name varchar(20)"`)

// isTableConstraint tells KEY name (column) from a column that is called key.
func (s *scanner) isTableConstraint() bool {
	ahead := *s
	switch strings.ToLower(ahead.word()) {
	case "constraint", "primary", "foreign", "unique", "check", "key", "index", "fulltext":
		_, err := ahead.columnType()
		return err != nil && strings.Contains(s.text, "(")
	}
	return false
}

func (s *scanner) column() (field arrow.Field, err error) {
	field.Name = s.fieldName()
	if field.Name == "" {
		return field, errColumnForm
	}
	s.token(':')
	field.Type, err = s.columnType()
	if err != nil {
		return field, fmt.Errorf("column %q has no known type: %w", field.Name, err)
	}
	s.skipSpaces()
	ahead := *s
	constraints := []string{
		"", "not", "null", "default", "primary", "unique", "references", "check", "constraint", "comment", "collate",
		"character", "generated", "auto_increment", "identity", "on", "zerofill",
	}
	if next := ahead.word(); !slices.Contains(constraints, strings.ToLower(next)) {
		return field, fmt.Errorf("unexpected %.40q after the type of column %q; is a comma missing?", next, field.Name)
	}
	field.Nullable = !s.skipConstraints()
	return field, nil
}

// columnType is dataType with the further spellings of PostgreSQL and MySQL.
func (s *scanner) columnType() (dataType arrow.DataType, err error) {
	dataType = s.databaseType()
	if dataType == nil {
		dataType, err = s.dataType(0)
		if err != nil {
			return nil, err
		}
	}
	if ahead := *s; ahead.token('(') && ahead.word() != "" && ahead.token(')') { // a length or a precision
		*s = ahead
	}
	switch {
	case s.phrase("without", "time", "zone") && dataType.ID() == arrow.TIMESTAMP:
		dataType = value.TimestampNTZ
	case s.phrase("with", "time", "zone"):
	case !arrow.IsInteger(dataType.ID()) || !s.phrase("unsigned"):
	case dataType.ID() == arrow.INT64:
		dataType = &arrow.Decimal128Type{Precision: 20}
	default:
		dataType = arrow.PrimitiveTypes.Int64
	}
	for ahead := *s; ahead.token('[') && ahead.token(']'); {
		*s, dataType = ahead, arrow.ListOf(dataType)
	}
	return dataType, nil
}

func (s *scanner) databaseType() arrow.DataType {
	for _, named := range []struct {
		dataType arrow.DataType
		names    string
	}{
		{arrow.BinaryTypes.String, "character varying,character,nvarchar,nchar,varchar2,tinytext,mediumtext,longtext"},
		{arrow.BinaryTypes.String, "json,jsonb,uuid,time"},
		{arrow.PrimitiveTypes.Int64, "bigserial"},
		{arrow.PrimitiveTypes.Int32, "serial,int4,mediumint"},
		{arrow.PrimitiveTypes.Int16, "smallserial,int2"},
		{arrow.PrimitiveTypes.Float64, "float8"},
		{arrow.PrimitiveTypes.Float32, "float4"},
		{arrow.BinaryTypes.Binary, "tinyblob,mediumblob,longblob"},
	} {
		for name := range strings.SplitSeq(named.names, ",") {
			if s.phrase(strings.Fields(name)...) {
				return named.dataType
			}
		}
	}
	return nil
}

// skipConstraints goes to the end of an item of the list, and reports whether it passed NOT NULL.
func (s *scanner) skipConstraints() (notNull bool) {
	for depth := 0; ; {
		s.skipSpaces()
		switch {
		case s.text == "" || depth == 0 && (s.text[0] == ',' || s.text[0] == ')'):
			return notNull
		case depth == 0 && s.phrase("not", "null"):
			notNull = true
		case s.skip('('):
			depth++
		case s.skip(')'):
			depth--
		case strings.IndexByte("'\"`", s.text[0]) >= 0:
			_, s.text, _ = strings.Cut(s.text[1:], s.text[:1])
		case s.word() == "":
			s.text = s.text[1:]
		}
	}
}
