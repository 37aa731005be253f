package delta

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/pkg/errs"
)

// checkTypeChanges refuses a recorded change of type that the protocol does not define.
func checkTypeChanges(metadata map[string]any, path string) error {
	changes, _ := metadata[typeChangesKey].([]any)
	for _, entry := range changes {
		change, _ := entry.(map[string]any)
		from, _ := change["fromType"].(string)
		to, _ := change["toType"].(string)
		if !widens(primitiveType(from), primitiveType(to)) {
			return errs.Unsupported.Errorf("column %q changed from %q to %q, which typeWidening does not define", path,
				from, to)
		}
	}
	return nil
}

func widens(from, to arrow.DataType) bool {
	if from == nil || to == nil {
		return false
	}
	integer := arrow.IsSignedInteger(from.ID())
	switch to := to.(type) {
	case *arrow.Decimal128Type:
		if from, ok := from.(*arrow.Decimal128Type); ok {
			return to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
		}
		digits := to.Precision - to.Scale
		return integer && (digits >= 20 || digits >= 10 && from.ID() != arrow.INT64)
	case *arrow.Float64Type:
		return from.ID() == arrow.FLOAT32 || integer && from.ID() != arrow.INT64
	case *arrow.TimestampType:
		return from.ID() == arrow.DATE32 && to.TimeZone == ""
	}
	return integer && arrow.IsSignedInteger(to.ID()) &&
		from.(arrow.FixedWidthDataType).BitWidth() <= to.(arrow.FixedWidthDataType).BitWidth()
}
