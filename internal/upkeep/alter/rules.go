package alter

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/sparksql"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// applyRules carries the table's SQL over to the new names, and then changes its constraints and defaults.
func (d *draft) applyRules(constraints map[string]string, changes Changes) (err error) {
	for _, written := range changes.DropCheck {
		known := slices.Sorted(maps.Keys(constraints))
		i := names.Find(known, written)
		if i < 0 {
			return errs.Usage.Errorf("--drop-check: the dataset has no constraint %q; it has %s", written,
				cmp.Or(strings.Join(known, ", "), "none"))
		}
		d.note("drop check %s", known[i])
		delete(constraints, known[i])
	}
	for _, name := range slices.Sorted(maps.Keys(constraints)) {
		user := fmt.Sprintf("the constraint %q; give --drop-check too", name)
		constraints[name], err = d.followSQL(constraints[name], user)
		if err != nil {
			return err
		}
	}
	if err := d.followMemberRules(); err != nil {
		return err
	}
	for _, pair := range changes.Check {
		if err := d.addCheck(constraints, pair); err != nil {
			return err
		}
	}
	for _, pair := range changes.Default {
		if err := d.setDefault(pair); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) followMemberRules() (err error) {
	d.columns.Walk(func(t *schema.Type) {
		for i := range t.Members {
			member := &t.Members[i]
			for _, rule := range []*string{&member.Generated, &member.Invariant} {
				if *rule != "" && err == nil {
					*rule, err = d.followSQL(*rule, fmt.Sprintf("the expression of column %q", member.Name))
				}
			}
		}
	})
	return err
}

// followSQL gives the columns and fields in Spark SQL their new names. user is what holds the SQL, for messages.
func (d *draft) followSQL(sql, user string) (string, error) {
	return editSQL(sql, true, func(node *syntax.Node, replace func(syntax.Span, string)) error {
		parts := partsOf(node)
		old := partNames(parts)
		followed := schema.Follow(d.table.Schema.Root(), d.columns, old)
		if len(old) > 0 && followed == nil {
			return errs.Usage.Errorf("--drop: %q is used by %s", strings.Join(old, "."), user)
		}
		for i, name := range followed {
			if name != old[i] {
				replace(parts[i].Span, sparkName(name))
			}
		}
		return nil
	})
}

func partsOf(node *syntax.Node) []syntax.Part {
	if node.Kind != syntax.Name {
		return nil
	}
	return node.Path
}

// sparkName quotes a name only if it must.
func sparkName(name string) string {
	if syntax.QuoteName(name) == name && isPlainName(name) {
		return name
	}
	return sparksql.Name(name)
}

func isPlainName(name string) bool { return regexp.MustCompile(`^\w+$`).MatchString(name) }

// editSQL passes each node to visit, which may replace stretches of the text. The rest stays as it was written.
func editSQL(
	sql string, spark bool, visit func(node *syntax.Node, replace func(syntax.Span, string)) error,
) (string, error) {
	tree, err := syntax.Parse(sql, spark)
	if err != nil {
		return "", err
	}
	edits := map[syntax.Span]string{}
	for nodes := []*syntax.Node{tree}; len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Args...) {
		if err := visit(nodes[0], func(at syntax.Span, text string) { edits[at] = text }); err != nil {
			return "", err
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(edits), func(a, b syntax.Span) int { return b.From - a.From }) {
		sql = sql[:at.From] + edits[at] + sql[at.To:]
	}
	return sql, nil
}

// toSpark respells an expression for the log, where every engine reads it as Spark SQL.
func (d *draft) toSpark(sql, origin string) (string, error) {
	sparkType := regexp.MustCompile(`(?i)^(boolean|tinyint|smallint|int|integer|bigint|float|double|string|binary|` +
		`date|timestamp|timestamp_ntz|decimal\s*\(.*\))$`)
	return editSQL(sql, false, func(node *syntax.Node, replace func(syntax.Span, string)) error {
		written, parts := sql[node.From:node.To], partsOf(node)
		switch {
		case len(parts) > 1 && d.columns.Member(parts[0].Name) == nil:
			return errs.Usage.Errorf("%s: write %q without the %q before it", origin, written, parts[0].Name)
		case node.Kind == syntax.Text && strings.HasPrefix(written, "'"):
			replace(node.Span, sparksql.Text(node.Text))
		case node.Kind == syntax.Cast || node.Kind == syntax.TryCast:
			if !sparkType.MatchString(node.Text) || strings.Contains(sql[node.Args[0].To:node.To], "::") {
				return errs.Usage.Errorf("%s: other engines must read %q too; write it as cast(... as TYPE) with a "+
					"type of Spark SQL, such as int, bigint, double or string", origin, written)
			}
		}
		for _, part := range parts {
			if part.Quoted {
				replace(part.Span, sparksql.Name(part.Name))
			}
		}
		return nil
	})
}

func (d *draft) addCheck(constraints map[string]string, pair Pair) error {
	name := strings.ToLower(pair.Name) // as Spark stores it
	if !isPlainName(name) {
		return errs.Usage.Errorf("--check %q: give NAME=EXPR, with a name of letters, digits and underscores", name)
	}
	origin := "--check " + name
	if _, err := expr.CompileCondition(pair.Value, expr.Scope{Target: d.schema().Arrow(), Origin: origin}); err != nil {
		return err
	}
	sql, err := d.toSpark(pair.Value, origin)
	if err != nil {
		return err
	}
	d.note("check %s (%s)", name, sql)
	known := slices.Collect(maps.Keys(constraints))
	switch i := names.Find(known, name); {
	case i < 0:
		constraints[name], d.newChecks = sql, append(d.newChecks, name)
	case constraints[known[i]] != sql:
		return errs.Usage.Errorf("--check: the dataset has a constraint %q already (%s); to replace it, "+
			"give --drop-check too", name, constraints[known[i]])
	}
	return nil
}

func (d *draft) setDefault(pair Pair) error {
	at, err := d.findMember("--default", pair.Name)
	switch {
	case err != nil:
		return err
	case at.parent != d.columns:
		return errs.Usage.Errorf("--default: %q is a field, and only a column can have a default", pair.Name)
	case at.member.Generated != "" || at.member.Identity:
		return errs.Usage.Errorf("--default: the dataset generates %q, so it cannot have a default", pair.Name)
	case pair.Value == "" || strings.EqualFold(pair.Value, "null"):
		d.note("remove the default of %s", pair.Name)
		at.member.Default = ""
		return nil
	}
	origin := "--default " + pair.Name
	field, _ := d.schema().Field([]string{at.member.Name})
	value, err := expr.CompileAs(pair.Value, expr.Scope{Origin: origin}, field.Type)
	if err == nil {
		_, err = value.Eval(expr.Input{Rows: 1})
	}
	if err != nil {
		return errs.Usage.Errorf("%v; a default is a constant in SQL, so text goes in single quotes", err)
	}
	d.note("default %s to %s", pair.Name, pair.Value)
	at.member.Default, err = d.toSpark(pair.Value, origin)
	return err
}
