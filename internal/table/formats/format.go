package formats

import (
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg"
	"mergeinsert/pkg/errs"
)

// Format is a table format, as --table-format spells it.
type Format string

// The formats. A new table of the format Iceberg has format version 2.
const (
	Delta     Format = "delta"
	Iceberg   Format = "iceberg"
	IcebergV3 Format = "iceberg-v3"
)

// Of returns the format of a table: Delta or Iceberg.
func Of(t *table.Table) Format {
	if _, ok := t.Log.(*iceberg.Log); ok {
		return Iceberg
	}
	return Delta
}

// VersionOf returns the format version of a table, or 0 if its format has none.
func VersionOf(t *table.Table) int {
	if Of(t) == Delta {
		return 0
	}
	return t.Protocol.MinWriterVersion
}

// ForNew returns the format of a new table in a store, given the user's choice, which may be empty.
func ForNew(store blob.Store, chosen Format) (Format, error) {
	isKept := keeperOf(store) != nil
	switch {
	case chosen == "" && isKept:
		return Iceberg, nil
	case chosen == "":
		return Delta, nil
	case chosen == Delta && isKept:
		return "", errs.Usage.Errorf("%s names an Iceberg table; drop --table-format delta", store.Location())
	}
	return chosen, chosen.check()
}

func (f Format) check() error {
	if f != Delta && f != Iceberg && f != IcebergV3 {
		return errs.Usage.Errorf("--table-format must be %s, %s or %s, not %q", Delta, Iceberg, IcebergV3, f)
	}
	return nil
}

// CheckChoice refuses a choice of format, which may be empty, that an existing table does not have.
func CheckChoice(t *table.Table, chosen Format) error {
	switch have := Of(t); {
	case chosen == "", chosen == have, chosen == IcebergV3 && VersionOf(t) == 3:
		return nil
	case chosen.check() != nil:
		return chosen.check()
	case chosen == IcebergV3 && have == Iceberg:
		return errs.Usage.Errorf("--table-format is %s, but the table has format version %d; drop the flag, or "+
			"first run: mergeinsert set %s --enable v3", chosen, VersionOf(t), t.Store.Location())
	default:
		return errs.Usage.Errorf("--table-format differs from the dataset's, which is %s; drop the flag, or merge "+
			"the dataset into a new one to convert it", have)
	}
}

// FirstVersion returns the version that the commit which creates a table gets.
func (f Format) FirstVersion() int64 {
	if f == Delta {
		return 0
	}
	return 1
}

// CheckSpark refuses a format that merges cannot be handed to Spark for.
func (f Format) CheckSpark() error {
	if f != Delta {
		return errs.Unsupported.Errorf("--engine spark cannot merge into an Iceberg table; drop the flag")
	}
	return nil
}
