package arrowipc

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
)

// ParseSchema decodes a schema message on its own, as Parquet files record one.
func ParseSchema(message []byte) (_ *arrow.Schema, err error) {
	r := &Reader{name: "the recorded schema", dictionaries: map[int64]*dictionary{}}
	defer r.recover(&err)
	head := readMetadata(bytes.NewReader(message))
	require(head.integer(messageKind, 1) == kindSchema, "it is another kind of message")
	r.readSchema(head.table(messageHeader))
	return r.schema, nil
}
