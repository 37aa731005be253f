package delta

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

const (
	featureRowTracking = "rowTracking"
	rowTrackingDomain  = "delta.rowTracking"
	highWaterMarkKey   = "rowIdHighWaterMark"
	// preservedTag, in a commitInfo, says that the commit kept the id of every row that it wrote again.
	preservedTag = "delta.rowTracking.preserved"

	propertyRowTracking          = "delta.enableRowTracking"
	propertyRowTrackingSuspended = "delta.rowTrackingSuspended"
	propertyRowIDColumn          = "delta.rowTracking.materializedRowIdColumnName"
	propertyRowVersionColumn     = "delta.rowTracking.materializedRowCommitVersionColumnName"

	// The members of an add or a remove.
	baseRowIDKey  = "baseRowId"
	rowVersionKey = "defaultRowCommitVersion"
)

// assignsRowIDs reports whether new files get a range of ids. A table may ask for that before it keeps them stable.
func (d definition) assignsRowIDs() bool {
	return d.Protocol.Has(featureRowTracking) && !d.Metadata.Enabled(propertyRowTrackingSuspended)
}

func (d definition) keepsRowIDs() bool {
	return d.assignsRowIDs() && d.Metadata.Enabled(propertyRowTracking)
}

// rowTracking returns the hidden columns, or nil if rows need not keep their ids.
func (d definition) rowTracking() (*table.RowTracking, error) {
	if !d.keepsRowIDs() {
		return nil, nil
	}
	taken := d.Schema.Physical().Fields()
	for _, property := range []string{propertyRowIDColumn, propertyRowVersionColumn} {
		name := d.Metadata.Configuration[property]
		if name == "" || names.Find(names.Of(taken), name) >= 0 {
			return nil, errs.Data.Errorf("the table has %s, so its property %s must give a name that no column has, "+
				"but it is %q", featureRowTracking, property, name)
		}
		taken = append(taken, column(name, arrow.PrimitiveTypes.Int64))
	}
	return &table.RowTracking{ID: taken[len(taken)-2], Version: taken[len(taken)-1]}, nil
}

func (definition) FreshRows(file *table.File) (table.FreshRows, error) {
	details, err := file.Details()
	fresh := freshRowsIn(details.Rest)
	switch {
	case err != nil:
		return table.FreshRows{}, err
	case fresh == nil:
		return table.FreshRows{}, errs.Data.Errorf("the log is damaged: the table has %s, but %s has no %s or %s",
			featureRowTracking, file.Path, baseRowIDKey, rowVersionKey)
	}
	return *fresh, nil
}

// freshRowsIn reads the members that an action passes on. It returns nil if they give the file no ids.
func freshRowsIn(rest string) *table.FreshRows {
	if !strings.Contains(rest, baseRowIDKey) {
		return nil
	}
	object := parseOrNil("{" + rest[1:] + "}")
	first, hasFirst := integerOf(lookup(object, baseRowIDKey))
	version, hasVersion := integerOf(lookup(object, rowVersionKey))
	if !hasFirst || !hasVersion {
		return nil
	}
	return &table.FreshRows{FirstID: first, Version: version}
}

func appendFreshRows(text []byte, fresh *table.FreshRows) []byte {
	if fresh == nil {
		return text
	}
	return appendNumber(appendNumber(text, baseRowIDKey, fresh.FirstID), rowVersionKey, fresh.Version)
}

// withFreshRows returns a copy of a file that has these ids.
func withFreshRows(file table.File, details table.Details, fresh table.FreshRows) *table.File {
	var rest []byte
	for key, member := range members(parseOrNil("{" + strings.TrimPrefix(details.Rest, ",") + "}")) {
		if key != baseRowIDKey && key != rowVersionKey {
			rest = member.Compact(appendKey(rest, key))
		}
	}
	details.Rest = string(appendFreshRows(rest, &fresh))
	file.SetDetails(details)
	return &file
}

// highestRowID returns the high-water mark, which is -1 before the first id.
func (s *Snapshot) highestRowID() (int64, error) {
	recorded, ok := s.domains[rowTrackingDomain]
	if !ok || recorded.Removed {
		return -1, nil
	}
	mark, ok := integerOf(lookup(parseOrNil(recorded.Configuration), highWaterMarkKey))
	if !ok {
		return 0, errs.Data.Errorf("the log is damaged: the domain %s has no %s", rowTrackingDomain, highWaterMarkKey)
	}
	return mark, nil
}

func isRowTrackingDomain(d domain) bool { return d.Name == rowTrackingDomain }

// assignRowIDs gives ids to those of the commit's files that have none, and moves the high-water mark past them. It
// starts from the adds as they were given, since a lost race changes both the mark and the version.
func (p *publisher) assignRowIDs() error {
	c := p.commit
	c.keepsRowIDs = p.base.keepsRowIDs()
	if !p.base.assignsRowIDs() || len(p.adds) == 0 {
		return nil
	}
	before, err := p.base.highestRowID()
	if err != nil {
		return err
	}
	known, err := p.base.freshRowsOf(p.adds)
	if err != nil {
		return err
	}
	mark := before
	c.Adds = slices.Clone(p.adds)
	for i, add := range p.adds {
		details, err := add.Details()
		if err != nil {
			return err
		}
		fresh := known[add.Path]
		switch {
		case fresh != nil:
		case freshRowsIn(details.Rest) != nil: // a file that is restored
			continue
		case add.Rows() < 0:
			return errs.Unsupported.Errorf("%s cannot get row ids (%s), as the log does not say how many rows it has",
				add.Path, featureRowTracking)
		case mark >= math.MaxInt64-add.Rows():
			return errs.Data.Errorf("the table has run out of row ids (%s)", featureRowTracking)
		default:
			fresh, mark = &table.FreshRows{FirstID: mark + 1, Version: c.Version}, mark+add.Rows()
		}
		c.Adds[i].File = withFreshRows(*add.File, details, *fresh)
	}
	c.domains = slices.DeleteFunc(c.domains, isRowTrackingDomain)
	if mark > before {
		setting := fmt.Sprintf(`{%q:%d}`, highWaterMarkKey, mark)
		c.domains = append(c.domains, domain{Name: rowTrackingDomain, Configuration: setting})
	}
	return nil
}

// freshRowsOf returns, by path, the ids of those files that are live already. A path keeps its ids, also those that a
// rival has just given it.
func (s *Snapshot) freshRowsOf(adds []table.Change) (map[string]*table.FreshRows, error) {
	known := make(map[string]*table.FreshRows, len(adds))
	for _, add := range adds {
		known[add.Path] = nil
	}
	return known, s.live().Each(func(file *table.File) error {
		if _, isAdded := known[file.Path]; !isAdded {
			return nil
		}
		details, err := file.Details()
		known[strings.Clone(file.Path)] = freshRowsIn(details.Rest)
		return err
	})
}
