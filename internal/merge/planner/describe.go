package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize/english"

	"mergeinsert/internal/merge/clause"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// Header returns a plan with no operators yet.
func (m *Merge) Header() *plan.Plan {
	return Header(m.Table.Store.Location(), m.Version(), m.Request.Engine, m.Pool)
}

// Header returns a plan with no operators yet.
func Header(dataset string, version int64, engine plan.Engine, pool *memlimit.Pool) *plan.Plan {
	p := &plan.Plan{
		Dataset: dataset, Version: version, Engine: engine, Limits: pool.Limits(), Threads: pool.WorkersOf(0),
	}
	if pool.Workers() < p.Threads {
		p.PoolForAllThreads = pool.SizeForAllThreads()
	}
	return p
}

// Describe returns the plan of a merge with this access.
func (m *Merge) Describe(access *Access) *plan.Plan {
	clauses := &plan.Operator{Name: "Clauses", Details: m.describeClauses(), Inputs: m.describeInputs(access)}
	if m.Fold != nil {
		fold := &plan.Operator{Name: "Fold", Details: m.describeFold(), Inputs: clauses.Inputs}
		if m.hasOwnClauses() {
			clauses.Inputs = []*plan.Operator{fold}
		} else {
			clauses = fold
		}
	}
	write := &plan.Operator{Name: "Write", Details: m.describeWrite(), Inputs: []*plan.Operator{clauses}}
	p := m.Header()
	p.Root = &plan.Operator{Name: "Commit", Details: m.describeCommit(p.Version + 1), Inputs: []*plan.Operator{write}}
	return p
}

// describeInputs returns the join or, without a key, whichever of its two sides is read.
func (m *Merge) describeInputs(a *Access) (inputs []*plan.Operator) {
	if m.HasKey() {
		return []*plan.Operator{{
			Name:    "HashJoin",
			Details: []string{"on " + listed(m.Columns, m.TargetKey), "null keys: " + string(m.Request.NullKeys)},
			Inputs:  []*plan.Operator{m.describeDedupe(), m.describeLeaf(a)},
		}}
	}
	if HasSource(m.Request) {
		inputs = append(inputs, m.describeSource())
	}
	if len(m.BySource) > 0 {
		files := a.pruned
		files.Read, files.MatchedWhole = len(a.Scanned), len(a.Whole)
		inputs = append(inputs, &plan.Operator{Name: "Scan", Columns: Names(m.Columns, m.ScanColumns()), Files: &files})
	}
	return inputs
}

// editClauses returns the clauses of an edit, for which it means nothing whether a row is matched.
func (m *Merge) editClauses() (texts []string) {
	for _, c := range slices.Concat(m.Matched, m.BySource, m.NotMatched) {
		texts = append(texts, c.Text)
	}
	return texts
}

func listed(of *arrow.Schema, columns []int) string { return strings.Join(Names(of, columns), ", ") }

func (m *Merge) describeCommit(version int64) []string {
	details := []string{fmt.Sprintf("version %d, if anything changes", version)}
	if m.Creates() {
		details = []string{fmt.Sprintf("version %d, which creates the dataset", formats.Of(m.Table).FirstVersion())}
	}
	if len(m.WidenedColumns) > 0 {
		details = append(details, "widens "+strings.Join(m.WidenedColumns, ", "))
	}
	if len(m.AddedColumns) > 0 {
		details = append(details, "adds the columns "+strings.Join(m.AddedColumns, ", "))
	}
	if m.Purges() {
		details = append(details, "then erases the rows from every file, and deletes all earlier versions")
	}
	if txn := m.Request.Txn; txn != nil {
		details = append(details, fmt.Sprintf("records the txn %s:%d", txn.App, txn.Version))
	}
	return details
}

func (m *Merge) describeWrite() []string {
	details := []string{"mode: rewrite"}
	if m.DeletionVectors {
		details[0] = "mode: deletion-vectors"
	}
	if partitions := m.Table.Settings.PartitionBy; len(partitions) > 0 {
		details = append(details, "partitioned by "+strings.Join(partitions, ", "))
	}
	var updated []int
	for _, c := range m.TargetClauses() {
		updated = Union(updated, c.Written)
	}
	if len(updated) > 0 {
		details = append(details, "updates write "+listed(m.Columns, updated))
	}
	if m.Table.Settings.ChangeFeed {
		details = append(details, "with the change feed")
	}
	return details
}

func (m *Merge) describeClauses() (details []string) {
	if m.Request.Edit != nil {
		return m.editClauses()
	}
	if m.InsertsEveryRow() {
		details = []string{"whole groups are replaced, so every source row also counts as not matched"}
	}
	lists := [][]Clause{
		clause.Matched: m.Matched, clause.NotMatched: m.NotMatched, clause.NotMatchedBySource: m.BySource,
	}
	for kind, clauses := range lists {
		when := strings.ReplaceAll(strings.TrimPrefix(clause.Kind(kind).Flag(), "--"), "-", " ")
		for _, c := range clauses {
			details = append(details, when+": "+c.Text)
		}
		if len(clauses) == 0 {
			details = append(details, when+": ignore")
		}
	}
	return details
}

func (m *Merge) describeSource() *plan.Operator {
	columns, rows := m.Source.Schema, english.Plural(int(m.Source.Count), "row", "")
	conditions := Conditions(slices.Concat(m.Matched, m.NotMatched), expr.Source)
	source := &plan.Operator{
		Name:    "Source",
		Details: []string{rows + "; the other columns are read only for rows that are written"},
		Columns: Names(columns, Union(m.SourceKey, m.Rank, conditions)),
	}
	if !m.HasKey() {
		source.Details[0] = rows
	}
	if where := m.Request.SourceWhere; where != "" {
		source.Details = append(source.Details, "where "+where)
	}
	for _, step := range m.Source.Derived {
		name := columns.Field(step.Column).Name
		source.Details = append(source.Details, fmt.Sprintf("derive %s = %s", name, step.Value))
	}
	return source
}

func (m *Merge) describeDedupe() *plan.Operator {
	mode := "a repeated key fails"
	if m.Request.Dedupe != plan.DedupeFail {
		mode = "keep the " + string(m.Request.Dedupe)
	}
	if len(m.Rank) > 0 {
		mode = fmt.Sprintf("keep the greatest %s, then the %s", listed(m.Source.Schema, m.Rank), m.Request.Dedupe)
	}
	if m.Request.Log != nil {
		mode = "look for each key once"
	}
	if m.InsertsEveryRow() {
		mode = "one entry for each group; no row is dropped"
	}
	return &plan.Operator{Name: "Dedupe", Details: []string{mode}, Inputs: []*plan.Operator{m.describeSource()}}
}

func (m *Merge) describeLeaf(a *Access) *plan.Operator {
	conditions := Conditions(m.Matched, expr.Target)
	scanFiles, lookupFiles := a.pruned, a.pruned
	scanFiles.Read, lookupFiles.Read = len(a.Scanned), len(a.Items)
	columns := Names(m.Columns, Union(m.ScanColumns(), conditions))
	scan := &plan.Operator{Name: "KeyScan", Columns: columns, Files: &scanFiles}
	lookup := &plan.Operator{Name: "IndexLookup", Columns: columns, Files: &lookupFiles}
	if m.TargetWhere != nil {
		where := "where " + m.TargetWhere.String()
		scan.Details, lookup.Details = append(scan.Details, where), append(lookup.Details, where)
	}
	late := slices.DeleteFunc(conditions, func(c int) bool { return slices.Contains(m.ScanColumns(), c) })
	if len(late) > 0 {
		note := "read for matched rows only: " + listed(m.Columns, late)
		scan.Details, lookup.Details = append(scan.Details, note), append(lookup.Details, note)
	}
	if a.Index == nil {
		if a.why != "" {
			scan.Details = append(scan.Details, "no index: "+a.why)
		}
		return scan
	}
	if a.why != "" {
		lookup.Details = append(lookup.Details, a.why)
	}
	if len(a.Scanned) == 0 {
		return lookup
	}
	scanned := "the files that the index does not cover"
	if slices.ContainsFunc(a.Scanned, a.mustScan) {
		scanned += ", or in which a by-source clause may apply"
	}
	scan.Details = append(scan.Details, scanned)
	all := a.pruned
	all.Read = len(a.Files)
	scanFiles = plan.Files{Total: scanFiles.Read, Read: scanFiles.Read}
	lookupFiles = plan.Files{Total: lookupFiles.Read, Read: lookupFiles.Read}
	return &plan.Operator{Name: "Union", Files: &all, Inputs: []*plan.Operator{lookup, scan}}
}
