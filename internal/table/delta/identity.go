package delta

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// Keys in the metadata of an identity column, besides identityKey.
const (
	identityStepKey     = "delta.identity.step"
	identityMarkKey     = "delta.identity.highWaterMark"
	identityExplicitKey = "delta.identity.allowExplicitInsert"
)

// identityOf reads the metadata of a column. It returns false if that does not describe an identity in full.
func identityOf(member schema.Member) (table.Identity, bool) {
	integer := func(key string) (int64, bool) {
		number, _ := member.Metadata[key].(json.Number)
		n, err := number.Int64()
		return n, err == nil
	}
	start, hasStart := integer(identityKey)
	step, hasStep := integer(identityStepKey)
	identity := table.Identity{Start: start, Step: step, TakesGiven: member.Metadata[identityExplicitKey] == true}
	if last, ok := integer(identityMarkKey); ok {
		identity.Last = &last
	} else if member.Metadata[identityMarkKey] != nil {
		return identity, false
	}
	return identity, hasStart && hasStep && step != 0 && arrow.TypeEqual(member.Type.Stored, arrow.PrimitiveTypes.Int64)
}

// identities returns the identity columns, and refuses any that we cannot continue.
func (d definition) identities() (found []table.Identity, _ error) {
	for _, field := range d.Schema.Fields() {
		if !field.Identity {
			continue
		}
		column := d.Schema.Arrow().FieldIndices(field.Path[0])[0]
		identity, valid := identityOf(d.Schema.Root().Members[column])
		if !valid || len(field.Path) > 1 {
			return nil, errs.Unsupported.Errorf("the identity of %q (identityColumns) cannot be continued: it must "+
				"be a top-level long column with a start and a step other than 0", strings.Join(field.Path, "."))
		}
		identity.Column = column
		found = append(found, identity)
	}
	return found, nil
}

func (d definition) WithLastIdentity(column int, last int64) table.Definition {
	return d.withLastIdentity(column, last).describe()
}

func (d definition) withLastIdentity(column int, last int64) definition {
	root := *d.Schema.Root()
	root.Members = slices.Clone(root.Members)
	member := &root.Members[column]
	member.Metadata = maps.Clone(member.Metadata)
	member.Metadata[identityMarkKey] = json.Number(strconv.FormatInt(last, 10))
	d.Schema = schema.New(&root, d.Schema.Mapping())
	d.Metadata.SchemaString = SchemaString(d.Schema)
	return d
}

// withMarksOf gives an old definition the high-water marks of a later one, so that a restore frees no value.
func (d definition) withMarksOf(later definition) definition {
	ours, _ := d.identities() // a column that cannot be continued has no mark to keep
	theirs, _ := later.identities()
	for _, old := range ours {
		name := d.Schema.Physical().Field(old.Column).Name
		for _, now := range theirs {
			isSame := later.Schema.Physical().Field(now.Column).Name == name
			if isSame && now.Last != nil && (old.Last == nil || old.Beyond(*now.Last, *old.Last)) {
				d = d.withLastIdentity(old.Column, *now.Last)
			}
		}
	}
	return d
}
