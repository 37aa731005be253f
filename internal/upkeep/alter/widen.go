package alter

import (
	"fmt"
	"strings"

	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Widened returns a draft of a table with wider types, for a merge to commit with its rows. If the present files
// cannot be read in those types, the error is errs.Unsupported, and says what to run first.
func Widened(t *table.Table, types []Pair) (*table.Table, error) {
	p, alteration, err := bind(t, Changes{Type: types})
	if err != nil {
		return nil, err
	}
	command := "mergeinsert alter " + t.Store.Location()
	for _, each := range types {
		command += fmt.Sprintf(" --type '%s=%s'", each.Name, each.Value)
	}
	howToRewrite := `run "` + command + ` --rewrite" first`
	if cause := p.causeOfRewrite(alteration.PartitionBy); cause != "" {
		return nil, errs.Unsupported.Errorf("the source needs wider types, but then %s; %s", cause, howToRewrite)
	}
	if lacking := t.Editor.Lacks(p.difference); len(lacking) > 0 {
		return nil, bothWays(t, strings.Join(p.Steps, " and ")+", as the source needs", lacking, howToRewrite)
	}
	return t.Altered(alteration)
}
