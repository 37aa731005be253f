package parquet

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/thrift"
)

const maxFileRows = 1 << 48

// parseFooter reads the schema and the sizes of the row groups. Column chunks are only located: most are never
// asked for.
func (f *File) parseFooter() error {
	r := thrift.NewReader(f.footer)
	f.metadata = map[string][]byte{}
	var claimedRows int64
	for id := range r.Fields() {
		switch id {
		case 2:
			f.parseSchema(&r)
		case 3:
			claimedRows = r.Int64()
		case 4:
			for range r.Items() {
				f.parseGroup(&r)
			}
		case 5:
			for range r.Items() {
				f.parseKeyValue(&r)
			}
		case 6:
			f.createdBy = string(r.Bytes())
		case 7:
			for i := range r.Items() {
				f.parseColumnOrder(&r, i)
			}
		}
	}
	switch {
	case r.Err != nil:
		return r.Err
	case f.root == nil:
		return errors.New("the footer has no schema")
	case claimedRows != 0 && claimedRows != f.rows: // some writers leave it at zero
		return fmt.Errorf("the footer claims %d rows, and its row groups %d", claimedRows, f.rows)
	}
	f.columns = shapeChildren(f.root, 0)
	f.schema = arrow.NewSchema(mapFields(f.columns, (*fieldShape).plain), nil)
	f.markWriterQuirks()
	f.markHybridLeaves()
	return nil
}

func (f *File) parseGroup(r *thrift.Reader) {
	group := Group{Start: f.rows, Rows: -1}
	first := len(f.chunkOffsets)
	for id := range r.Fields() {
		switch id {
		case 1:
			for range r.Items() {
				f.chunkOffsets = append(f.chunkOffsets, int32(r.Offset))
				addChunkSizes(r, &group)
			}
		case 3:
			group.Rows = r.Int64()
		}
	}
	switch chunks := len(f.chunkOffsets) - first; {
	case group.Rows == 0:
		f.chunkOffsets = f.chunkOffsets[:first]
	case group.Rows < 0 || group.Rows > maxFileRows-f.rows:
		r.Fail(fmt.Errorf("a row group claims %d rows", group.Rows))
	case chunks != len(f.leaves) || chunks == 0:
		r.Fail(fmt.Errorf("a row group has %d columns, and the schema %d", chunks, len(f.leaves)))
	default:
		f.groups = append(f.groups, group)
		f.rows += group.Rows
	}
}

func addChunkSizes(r *thrift.Reader, group *Group) {
	for id := range r.Fields() {
		if id != 3 {
			continue
		}
		for id := range r.Fields() {
			switch id {
			case 6:
				group.UncompressedBytes += max(r.Int64(), 0)
			case 7:
				group.CompressedBytes += max(r.Int64(), 0)
			}
		}
	}
}

func (f *File) parseKeyValue(r *thrift.Reader) {
	var key, text []byte
	for id := range r.Fields() {
		switch id {
		case 1:
			key = r.Bytes()
		case 2:
			text = r.Bytes()
		}
	}
	f.metadata[string(key)] = text
}

func (f *File) parseColumnOrder(r *thrift.Reader, leaf int) {
	for id := range r.Fields() {
		if leaf < len(f.leaves) {
			f.leaves[leaf].order = columnOrder(id)
		}
	}
}

// columnOrder is the id of a member of Parquet's ColumnOrder union.
type columnOrder int

const (
	orderAbsent columnOrder = iota
	orderOfType
	orderIEEE754
)

// chunkMeta is what the footer says of one leaf in one row group.
type chunkMeta struct {
	leaf      *leafColumn
	rows      int64
	codec     format.CompressionCodec
	encodings []format.Encoding
	// entries counts nulls and empty lists as well as values.
	entries int64
	// start and size enclose the pages, the dictionary first.
	start, size      int64
	dataOffset       int64
	uncompressedSize int64
	stats            rawStats
	// A length is zero when there is no such index.
	offsetIndexAt, columnIndexAt         int64
	offsetIndexLength, columnIndexLength int32
	// raw is the Thrift encoding of the whole ColumnChunk.
	raw []byte
}

// rawStats is statistics as they are written. Absent bounds are nil, and absent counts -1.
type rawStats struct {
	min, max             []byte
	legacyMin, legacyMax []byte
	nulls, nans          int64
}

// chunk parses and checks the metadata of a column chunk.
func (f *File) chunk(group int, leaf *leafColumn) (*chunkMeta, error) {
	r := thrift.NewReader(f.footer[f.chunkOffsets[group*len(f.leaves)+leaf.index]:])
	c := &chunkMeta{leaf: leaf, rows: f.groups[group].Rows, stats: rawStats{nulls: -1, nans: -1}}
	for id := range r.Fields() {
		switch id {
		case 1:
			if len(r.Bytes()) > 0 {
				r.Fail(encoding.Refusal("its data is in another file, which is not supported"))
			}
		case 3:
			c.parseMetadata(&r)
		case 4:
			c.offsetIndexAt = r.Int64()
		case 5:
			c.offsetIndexLength = r.Int32()
		case 6:
			c.columnIndexAt = r.Int64()
		case 7:
			c.columnIndexLength = r.Int32()
		case 8, 9:
			r.Fail(encoding.Refusal("it is encrypted, which is not supported"))
		}
	}
	c.raw = r.Data[:r.Offset]
	switch {
	case r.Err != nil:
		return nil, r.Err
	case !f.holds(c.start, c.size):
		return nil, fmt.Errorf("row group %d claims %d bytes at offset %d", group, c.size, c.start)
	case c.entries < c.rows || leaf.maxRep == 0 && c.entries != c.rows:
		return nil, fmt.Errorf("row group %d has %d values for %d rows", group, c.entries, c.rows)
	}
	return c, nil
}

func (c *chunkMeta) parseMetadata(r *thrift.Reader) {
	for id := range r.Fields() {
		switch id {
		case 1:
			if physical := format.Type(r.Int32()); physical != c.leaf.physical {
				r.Fail(fmt.Errorf("a row group has type %s, and the schema %s", physical, c.leaf.physical))
			}
		case 2:
			for range r.Items() {
				c.encodings = append(c.encodings, format.Encoding(r.Int32()))
			}
		case 4:
			c.codec = format.CompressionCodec(r.Int32())
		case 5:
			c.entries = r.Int64()
		case 6:
			c.uncompressedSize = r.Int64()
		case 7:
			c.size = r.Int64()
		case 9:
			c.dataOffset = r.Int64()
		case 11:
			c.start = r.Int64()
		case 12:
			c.stats.parse(r)
		}
	}
	if c.start <= 0 || c.dataOffset > 0 && c.dataOffset < c.start {
		c.start = c.dataOffset
	}
}

func (s *rawStats) parse(r *thrift.Reader) {
	for id := range r.Fields() {
		switch id {
		case 1:
			s.legacyMax = r.Bytes()
		case 2:
			s.legacyMin = r.Bytes()
		case 3:
			s.nulls = r.Int64()
		case 5:
			s.max = r.Bytes()
		case 6:
			s.min = r.Bytes()
		case 9:
			s.nans = r.Int64()
		}
	}
}
