package iceberg

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
)

// clustering returns as much of the start of the default sort order as sorting by fields, upwards, achieves. The
// order is advice, and our files never claim to have it, so the place of nulls does not matter.
func (d definition) clustering() (fields []schema.Field) {
	at := slices.IndexFunc(d.meta.Orders, func(order sortOrder) bool { return order.ID == d.meta.DefaultOrderID })
	if at < 0 {
		return nil
	}
	for _, by := range d.meta.Orders[at].Fields {
		isConstant := slices.ContainsFunc(d.meta.defaultSpec().Fields, func(field partitionField) bool {
			return field.SourceID == by.SourceID && field.Transform == by.Transform
		})
		if isConstant {
			continue
		}
		field, found := d.columns.FieldByID(by.SourceID)
		how := transform.Parse(by.Transform)
		if !found || by.Direction != "asc" || !how.KeepsOrder(field.InFile) || field.Type.ID() == arrow.NULL {
			break
		}
		fields = append(fields, field)
		if how.Kind != transform.Identity { // the rows of one day are now in the order of their times
			break
		}
	}
	return fields
}
