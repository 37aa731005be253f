package cast

import (
	"bytes"
	"encoding/base64"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"mergeinsert/pkg/errs"
)

// MarshalType keeps any Arrow type as text, in a table's schema: an Arrow IPC stream of one column and no rows, in
// base64, which any Arrow library reads.
func MarshalType(declared arrow.DataType) string {
	var stream bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Type: declared, Nullable: true}}, nil)
	_ = ipc.NewWriter(&stream, ipc.WithSchema(schema)).Close() // writing to memory cannot fail
	return base64.StdEncoding.EncodeToString(stream.Bytes())
}

// UnmarshalType reverses MarshalType, except that an extension type comes back as its storage.
func UnmarshalType(text string) (arrow.DataType, error) {
	field, err := UnmarshalField(text)
	return field.Type, err
}

// UnmarshalField is UnmarshalType with the metadata that names an extension type; see WithUUIDs.
func UnmarshalField(text string) (none arrow.Field, _ error) {
	stream, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return none, errs.Data.Errorf("the remembered Arrow type is damaged: %w", err)
	}
	limit := int64(len(stream)) + 1
	reader, err := ipc.NewReader(bytes.NewReader(stream), ipc.WithMetadataSizeLimit(limit),
		ipc.WithBodySizeLimit(limit))
	if err != nil {
		return none, errs.Data.Errorf("the remembered Arrow type is damaged: %w", err)
	}
	if reader.Schema().NumFields() != 1 {
		return none, errs.Data.Errorf("the remembered Arrow type is damaged: it has %d columns",
			reader.Schema().NumFields())
	}
	return reader.Schema().Field(0), nil
}
