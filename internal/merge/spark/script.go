// Package spark translates a bound merge to Spark SQL, and tells what became of it.
//
// Spark reads Parquet sources where they lie; any other source is first staged as Parquet beside the table. Views
// then derive and dedupe, queries make the checks that MERGE lacks, and one Delta MERGE commits.
package spark

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/sparksql"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Script is the statements of one merge, in the order in which they run.
type Script struct {
	// Settings prepare the session, and Views the source.
	Settings map[string]string
	Views    []string
	// CheckKeys gives one row; see Keys.
	CheckKeys string
	// Count gives a row for each clause; see Counts. It is empty if the merge needs no counts beforehand.
	Count string
	// Merge is empty if no clause can change a row.
	Merge string
}

// Statements lists them all, with the settings as the statements that would make them.
func (s *Script) Statements() []string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		all = append(all, "SET "+name+" = "+sparksql.Name(s.Settings[name]))
	}
	all = slices.Concat(all, s.Views, []string{s.CheckKeys, s.Count, s.Merge})
	return slices.DeleteFunc(all, func(sql string) bool { return sql == "" })
}

// Translation is a merge on its way to Spark.
type Translation struct {
	*planner.Merge
	// id marks the commit, and names the staged files.
	id string
	// root is the table's location, as Spark names it.
	root string
	// stored is the table's columns before the merge adds any.
	stored *arrow.Schema
	// read are the columns that the source has to supply, and steps the derived ones that are used.
	read  []int
	steps []planner.Derived
	// aliases name the columns of the source, and row its row number, so that no two differ only in case.
	aliases []string
	row     string
	// err is the first expression that could not be translated.
	err error
}

// Translate refuses what Spark cannot do in the same way. current is the table as it was read, or nil.
func Translate(m *planner.Merge, current *table.Table, id string) (*Translation, error) {
	switch zone := m.Request.Source.TimeZone; {
	case m.Request.UseIndex == plan.UseIndexAlways:
		return nil, errs.Usage.Errorf("--use-index always needs the local engine, as Spark does not read key indexes")
	case m.Request.Txn != nil && strings.Contains(m.Request.Txn.App, "${"):
		return nil, errs.Usage.Errorf("--txn cannot have ${ in its name with --engine spark, " +
			"which would put a variable's value there")
	case zone != "" && zone != "UTC" && rulesMayFollowZone(m.Table):
		return nil, errs.Usage.Errorf("--time-zone needs the local engine for this dataset, as Spark would compute " +
			"its generated columns, defaults and constraints in UTC")
	}
	root := m.Table.Store.URLs()[0]
	t := &Translation{Merge: m, id: id, root: root, stored: cmp.Or(current, m.Table).Schema.Arrow()}
	used := slices.Concat(m.SourceKey, m.Rank)
	for _, c := range slices.Concat(m.Matched, m.NotMatched) {
		used = slices.Concat(used, c.Reads(expr.Source), c.If.Columns(expr.Source))
	}
	t.read, t.steps = m.Source.Resolve(used)
	var reserved []string
	if len(m.AddedColumns) > 0 { // see evolution
		reserved = names.Of(m.Columns.Fields())
	}
	for _, field := range m.Source.Schema.Fields() {
		t.aliases = append(t.aliases, unused(field.Name, slices.Concat(t.aliases, reserved)))
	}
	t.row = unused("_row", slices.Concat(t.aliases, names.Of(m.Columns.Fields())))
	return t, nil
}

func unused(name string, taken []string) string {
	// Spark's file sources have a hidden column _metadata.
	isName := func(other string) bool { return strings.EqualFold(other, name) }
	for name == "" || isName("_metadata") || slices.ContainsFunc(taken, isName) {
		name += "_"
	}
	return name
}

// Script returns the statements that merge an input.
func (t *Translation) Script(in Input) (*Script, error) {
	s := &Script{
		Settings: t.settings(), Views: slices.Concat(in.views, t.sourceViews()),
		CheckKeys: t.checkKeys(), Count: t.count(), Merge: t.merge(),
	}
	return s, t.err
}

func (t *Translation) settings() map[string]string {
	codec := t.Table.Settings.Compression
	if codec == "lz4" {
		codec = "lz4_raw"
	}
	settings := map[string]string{
		"spark.sql.variable.substitute":                           "false",
		"spark.sql.parser.escapedStringLiterals":                  "false",
		"spark.sql.caseSensitive":                                 "false",
		"spark.sql.ansi.enabled":                                  "true",
		"spark.sql.session.timeZone":                              "UTC",
		"spark.sql.timestampType":                                 "TIMESTAMP_LTZ",
		"spark.sql.decimalOperations.allowPrecisionLoss":          "false",
		"spark.sql.parquet.outputTimestampType":                   "TIMESTAMP_MICROS",
		"spark.sql.parquet.inferTimestampNTZ.enabled":             "true",
		"spark.sql.parquet.datetimeRebaseModeInRead":              "CORRECTED",
		"spark.sql.parquet.datetimeRebaseModeInWrite":             "CORRECTED",
		"spark.sql.parquet.compression.codec":                     codec,
		"spark.databricks.delta.schema.autoMerge.enabled":         "false",
		"spark.databricks.delta.merge.deletionVectors.persistent": strconv.FormatBool(t.DeletionVectors),
		"spark.databricks.delta.commitInfo.userMetadata":          t.Provenance().AsMessage(t.mark()),
	}
	if txn := t.Request.Txn; txn != nil {
		settings["spark.databricks.delta.write.txnAppId"] = txn.App
		settings["spark.databricks.delta.write.txnVersion"] = fmt.Sprint(txn.Version)
	}
	return settings
}

func (t *Translation) mark() string { return table.MarkPrefix + t.id }

func (t *Translation) table() string { return "delta." + sparksql.Name(t.root) }

func (t *Translation) column(side expr.Side, index int) string {
	if side == expr.Source {
		return "source." + sparksql.Name(t.aliases[index])
	}
	field := t.Columns.Field(index)
	if index >= t.stored.NumFields() {
		return sparksql.Value(field.Type, nil)
	}
	return sparksql.Extend("target."+sparksql.Name(field.Name), t.stored.Field(index).Type, field.Type)
}

func (t *Translation) sourceColumns(columns []int) []string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = t.column(expr.Source, column)
	}
	return list
}

func (t *Translation) rowNumber() string { return "source." + sparksql.Name(t.row) }

// sql translates an expression; a nil one is true.
func (t *Translation) sql(e *expr.Expr) string {
	if e == nil {
		return "true"
	}
	sql, err := sparksql.Expr(e, t.column)
	t.err = cmp.Or(t.err, err)
	return sql
}

func commas(list []string) string { return strings.Join(list, ", ") }
