package iceberg

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
	"mergeinsert/pkg/errs"
)

func (d definition) refusals() table.Refusals {
	location, committable := d.log.Store.Location(), d.checkCommittable()
	_, outside := d.dataFolder()
	r := table.Refusals{
		Upkeep: d.checkOwned(), Indexes: d.checkOwned(),
		Writes: cmp.Or(committable, d.unwritable, outside, d.checkSpec(), d.checkEarlierSpecs()),
		Vacuum: committable,
		ChangeFeed: errs.Unsupported.Errorf("%s is an Iceberg table, and Iceberg has no change feed; changes can tell "+
			"only the versions that append or delete rows, or use deletion vectors", location),
	}
	if strings.EqualFold(d.meta.Properties[gcProperty], "false") {
		r.Vacuum = errs.Unsupported.Errorf("%s has %s=false, so other tables may share its files, and none is deleted",
			location, gcProperty)
	}
	r.Purge = cmp.Or(r.Vacuum, d.checkOnlyMain())
	if d.meta.FormatVersion == 1 {
		r.Changes = errs.Unsupported.Errorf("%s has Iceberg format version 1, whose snapshots have no lasting "+
			"numbers, so its changes cannot be told; %s", location, d.howToUpgrade("v2"))
	}
	return r
}

func (d definition) howToUpgrade(feature string) string {
	if h := d.log.seen.Load(); h == nil {
		return "create it with --table-format iceberg-" + feature
	}
	return "first run: mergeinsert set " + d.log.Store.Location() + " --enable " + feature
}

// checkOwned refuses a table that is not ours to change at this place.
func (d definition) checkOwned() error {
	switch h := d.log.seen.Load(); {
	case h == nil:
		return nil
	case h.recorded.ReadOnly != nil:
		return h.recorded.ReadOnly
	case h.moved:
		return errs.Unsupported.Errorf("the Iceberg table at %s was moved or copied from %s, which its metadata still "+
			"names as its location, so it is read only; move it back, or merge it into a new dataset",
			d.log.Store.Location(), h.Location)
	}
	return nil
}

// checkCommittable refuses a definition under which no snapshot can be added.
func (d definition) checkCommittable() error {
	location := d.log.Store.Location()
	if err := d.checkOwned(); err != nil {
		return err
	}
	if d.meta.FormatVersion == 1 {
		return errs.Unsupported.Errorf("%s has Iceberg format version 1, which mergeinsert only reads; %s", location,
			d.howToUpgrade("v2"))
	}
	if path := d.meta.Properties[metadataPathProperty]; path != "" {
		if name, _ := d.log.Resolve(path); name != d.log.Folder() {
			return errs.Unsupported.Errorf("%s keeps its metadata in another folder (%s=%s), where mergeinsert does "+
				"not write", location, metadataPathProperty, path)
		}
	}
	return nil
}

// checkSpec refuses a partitioning whose values we cannot work out.
func (d definition) checkSpec() error {
	for _, field := range d.meta.defaultSpec().Fields {
		by := transform.Parse(field.Transform)
		source, found := d.columns.FieldByID(field.SourceID)
		if by.Kind != transform.Void && (!found || by.Result(source.InFile) == nil) {
			return errs.Unsupported.Errorf("the partition field %q has the transform %s, which mergeinsert cannot "+
				"apply to its columns, so it cannot write to the table", field.Name, field.Transform)
		}
	}
	return nil
}

// checkEarlierSpecs refuses partition values of no known type, as any commit may write their manifests again.
func (d definition) checkEarlierSpecs() error {
	for _, spec := range d.meta.Specs {
		partition, err := d.partitionType(spec.ID)
		if err != nil {
			return err
		}
		for i, field := range partition.fields {
			if !field.Type.CanPartition() {
				return errs.Unsupported.Errorf("the earlier partition field %q has the transform %s, whose values are "+
					"of no type that mergeinsert knows, so it cannot write to the table", field.Name,
					spec.Fields[i].Transform)
			}
		}
	}
	return nil
}

func (d definition) checkOnlyMain() error {
	for _, name := range slices.Sorted(maps.Keys(d.meta.Refs)) {
		if name != mainBranch {
			return errs.Unsupported.Errorf("--purge: the %s %q would keep the rows; drop it first with another engine",
				d.meta.Refs[name].Type, name)
		}
	}
	return nil
}

// checkTypes refuses columns that the format version lacks.
func (d definition) checkTypes() error {
	if d.meta.FormatVersion < 3 {
		return d.checkBeforeV3(d.meta.currentSchema().Fields, "")
	}
	for _, column := range d.columns.Root().Members {
		if column.Name == "_row_id" || column.Name == "_last_updated_sequence_number" {
			return errs.Data.Errorf("column %q has a name that Iceberg reserves in format version 3; rename it",
				column.Name)
		}
	}
	return nil
}

func (d definition) checkBeforeV3(fields []schemaField, parent string) error {
	for _, field := range fields {
		path := schema.Dotted(parent, field.Name)
		if _, since := primitiveType(field.Type.Name); since >= 3 {
			return errs.Unsupported.Errorf("column %q has the type %s, which needs Iceberg format version 3; %s", path,
				field.Type.Name, d.howToUpgrade("v3"))
		}
		if field.WriteDefault != nil && string(field.WriteDefault) != "null" {
			return errs.Unsupported.Errorf("the default of column %q needs Iceberg format version 3; %s", path,
				d.howToUpgrade("v3"))
		}
		if err := d.checkBeforeV3(field.Type.Fields, path); err != nil {
			return err
		}
	}
	return nil
}
