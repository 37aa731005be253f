package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/internal/format/parquet/thrift"
)

// pageInfo is the header of a dictionary page or a data page of either version, and its place in the file.
type pageInfo struct {
	kind   format.PageType
	offset int64
	// The body follows the header. Both of its sizes include the levels.
	headerSize, bodySize, uncompressedSize int
	crc                                    uint32
	hasCRC                                 bool
	// entries counts nulls and empty lists as well as values.
	entries  int
	encoding format.Encoding

	defEncoding, repEncoding format.Encoding // version 1
	defBytes, repBytes       int             // version 2, whose levels are never compressed
	storedPlainly            bool            // version 2: nor are the values
}

func (p *pageInfo) bodyOffset() int64 { return p.offset + int64(p.headerSize) }
func (p *pageInfo) end() int64        { return p.bodyOffset() + int64(p.bodySize) }

func (p *pageInfo) isData() bool { return p.kind == format.DataPage || p.kind == format.DataPageV2 }

// plainDictionary is how old writers name both kinds of dictionary page.
const plainDictionary = format.PlainDictionary //nolint:staticcheck // deprecated only for writing

// usesDictionary reports whether a data page holds indices.
func (p *pageInfo) usesDictionary() bool {
	return p.encoding == format.RLEDictionary || p.encoding == plainDictionary
}

func (p *pageInfo) parse(data []byte) error {
	r := thrift.NewReader(data)
	*p = pageInfo{offset: p.offset, kind: -1, bodySize: -1, entries: -1}
	for id := range r.Fields() {
		switch {
		case id == 1:
			p.kind = format.PageType(r.Int32())
		case id == 2:
			p.uncompressedSize = int(r.Int32())
		case id == 3:
			p.bodySize = int(r.Int32())
		case id == 4:
			p.crc, p.hasCRC = uint32(r.Int32()), true
		case id == 5 && p.kind == format.DataPage, id == 7 && p.kind == format.DictionaryPage:
			p.parseVersion1(&r)
		case id == 8 && p.kind == format.DataPageV2:
			p.parseVersion2(&r)
		}
	}
	p.headerSize = r.Offset
	return r.Err
}

func (p *pageInfo) parseVersion1(r *thrift.Reader) {
	for id := range r.Fields() {
		switch {
		case id == 1:
			p.entries = int(r.Int32())
		case id == 2:
			p.encoding = format.Encoding(r.Int32())
		case id == 3 && p.isData():
			p.defEncoding = format.Encoding(r.Int32())
		case id == 4 && p.isData():
			p.repEncoding = format.Encoding(r.Int32())
		}
	}
}

func (p *pageInfo) parseVersion2(r *thrift.Reader) {
	for id := range r.Fields() {
		switch id {
		case 1:
			p.entries = int(r.Int32())
		case 4:
			p.encoding = format.Encoding(r.Int32())
		case 5:
			p.defBytes = int(r.Int32())
		case 6:
			p.repBytes = int(r.Int32())
		case 7:
			p.storedPlainly = !r.Bool()
		}
	}
}

func (p *pageInfo) check(c *chunkMeta) error {
	switch {
	case p.bodySize < 0 || p.end() > c.start+c.size:
		return fmt.Errorf("it claims %d bytes, more than its column has left", p.bodySize)
	case p.kind == format.IndexPage:
		return nil
	case !p.isData() && p.kind != format.DictionaryPage:
		return fmt.Errorf("it has the unknown type %d", p.kind)
	case p.uncompressedSize < 0 || int64(p.uncompressedSize) > max(c.uncompressedSize, mem.MaxPooledBytes):
		return fmt.Errorf("it claims %d bytes uncompressed, more than its column has", p.uncompressedSize)
	case p.entries < 0 || p.isData() && int64(p.entries) > c.entries:
		return fmt.Errorf("it claims %d values", p.entries)
	case p.defBytes < 0 || p.repBytes < 0 || p.defBytes+p.repBytes > min(p.bodySize, p.uncompressedSize):
		return errors.New("its levels are longer than itself")
	}
	return nil
}

// describe says in which page an error lies, if there is one.
func (p *pageInfo) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("page at byte %d: %w", p.offset, err)
}
