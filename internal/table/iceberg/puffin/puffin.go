// Package puffin writes the files in which Iceberg keeps deletion vectors. A reader needs only package vector, since
// the manifest says where in the file each one is.
package puffin

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
)

const (
	magic = "PFA1"
	// rowPositionID is the reserved field id of a row's position.
	rowPositionID = 2147483645
)

// File returns a file that holds one vector, and the vector's place in it. framed is the result of vector.Framed for
// so many deleted rows of a data file.
//
// The format allows many vectors in a file, but DuckDB 1.5 can then apply one of them in the place of another.
func File(framed []byte, dataFile string, rows int64) ([]byte, blob.Range) {
	const noFlags = 0
	place := blob.Range{Offset: int64(len(magic)), Length: int64(len(framed))}
	payload := fmt.Sprintf(`{"blobs":[{"type":"deletion-vector-v1","fields":[%d],"snapshot-id":-1,`+
		`"sequence-number":-1,"offset":%d,"length":%d,"properties":{"referenced-data-file":%s,"cardinality":"%d"}}],`+
		`"properties":{"created-by":"mergeinsert"}}`,
		rowPositionID, place.Offset, place.Length, jsonlite.AppendQuote(nil, dataFile), rows)
	file := append(append([]byte(magic), framed...), magic+payload...)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(payload)))
	return append(binary.LittleEndian.AppendUint32(file, noFlags), magic...), place
}
