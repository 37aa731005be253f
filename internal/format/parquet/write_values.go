package parquet

import "mergeinsert/internal/format/parquet/mem"

// indexWidth is the size of a dictionary index.
const indexWidth = 4

// pageValues is whole rows of one leaf, as physical values. Writing and splicing both work on this form.
type pageValues struct {
	// levels counts values, nulls and empty lists; count counts the values alone.
	rows, levels, count int
	// rep is empty outside lists. def is empty while every level has a value.
	rep, def []byte
	// data is the values in the plain encoding, but with a byte for each boolean; or their dictionary indices.
	data    []byte
	indexed bool
}

func (p *pageValues) reset() {
	*p = pageValues{rep: p.rep[:0], def: p.def[:0], data: p.data[:0]}
}

func (p *pageValues) size() int { return len(p.data) + len(p.rep) + len(p.def) }

// dense reports whether every level has a value.
func (p *pageValues) dense() bool { return p.count == p.levels }

// addPresent counts n levels with values, which the caller appends to data.
func (p *pageValues) addPresent(n int, maxDef uint8) {
	if !p.dense() {
		p.def = appendRepeated(p.def, maxDef, n)
	}
	p.levels += n
	p.count += n
}

// addAbsent adds n levels without values.
func (p *pageValues) addAbsent(n int, def, maxDef uint8) {
	p.spellOutLevels(maxDef)
	p.def = appendRepeated(p.def, def, n)
	p.levels += n
}

// spellOutLevels fills def, ahead of the first level without a value.
func (p *pageValues) spellOutLevels(maxDef uint8) {
	if p.dense() {
		p.def = appendRepeated(p.def[:0], maxDef, p.levels)
	}
}

func appendRepeated(dst []byte, b byte, n int) []byte {
	dst, run := mem.Extend(dst, n)
	mem.Fill(run, b)
	return dst
}
