package source

import (
	"errors"
	"fmt"
	"strings"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/syntax"
)

// howToRetype is the way to another type for a column of a table.
const howToRetype = "to change the column's type, run: mergeinsert alter DATASET --type NAME=TYPE"

// advise adds what to do to the error about a value that the table's column cannot take, unless it names a flag.
func (c *boundColumn) advise(err error) error {
	bad, ok := errors.AsType[*cast.RowError](err)
	switch {
	case !ok || c.wanted == nil || c.forced || strings.Contains(bad.Reason, "--"):
		return err
	case bad.Value == "NaN" && bad.Field == "":
		name := syntax.QuoteName(c.name)
		return fmt.Errorf("%w; if it stands for null, use --derive %q", err, name+"=nullif("+name+", 'NaN')")
	}
	return fmt.Errorf("%w; convert it with --derive or, %s", err, howToRetype)
}
