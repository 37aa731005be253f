// Package puffin writes the files in which Iceberg keeps deletion vectors. A reader needs only package vector, since
// the manifest says where in the file each one is.
package puffin

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
)

const (
	magic = "PFA1"
	// rowPositionID is the reserved field id of a row's position.
	rowPositionID = 2147483645
	// bufferBytes is how much gathers before a write.
	bufferBytes = 256 << 10
)

// Writer writes one file.
type Writer struct {
	out     io.Writer
	pending []byte
	size    int64
	// blobs has the footer's JSON for each vector, with a comma before each.
	blobs []byte
}

// NewWriter starts a file.
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: out, pending: []byte(magic), size: int64(len(magic))}
}

// Add appends the result of vector.Framed for so many deleted rows of a data file, and returns its place.
func (w *Writer) Add(framed []byte, dataFile string, rows int64) (blob.Range, error) {
	place := blob.Range{Offset: w.size, Length: int64(len(framed))}
	w.blobs = fmt.Appendf(w.blobs, `,{"type":"deletion-vector-v1","fields":[%d],"snapshot-id":-1,"sequence-number":-1,`+
		`"offset":%d,"length":%d,"properties":{"referenced-data-file":%s,"cardinality":"%d"}}`,
		rowPositionID, place.Offset, place.Length, jsonlite.AppendQuote(nil, dataFile), rows)
	w.pending, w.size = append(w.pending, framed...), place.End()
	if len(w.pending) < bufferBytes {
		return place, nil
	}
	_, err := w.out.Write(w.pending)
	w.pending = w.pending[:0]
	return place, err
}

// IsFull reports whether the next vector belongs in another file.
func (w *Writer) IsFull() bool {
	const largestFile, largestFooter = 256 << 20, 2 << 20
	return w.size > largestFile || len(w.blobs) > largestFooter
}

// Finish writes the footer, and returns the size of the file.
func (w *Writer) Finish() (int64, error) {
	const noFlags = 0
	payload := fmt.Sprintf(`{"blobs":[%s],"properties":{"created-by":"mergeinsert"}}`, w.blobs[min(len(w.blobs), 1):])
	footer := binary.LittleEndian.AppendUint32([]byte(magic+payload), uint32(len(payload)))
	footer = append(binary.LittleEndian.AppendUint32(footer, noFlags), magic...)
	_, err := w.out.Write(append(w.pending, footer...))
	return w.size + int64(len(footer)), err
}
