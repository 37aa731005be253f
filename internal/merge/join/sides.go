package join

import (
	"cmp"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/keys"
)

// Builder takes source keys. It belongs to one goroutine.
type Builder struct {
	join   *Join
	writer *spill.Writer
	rows   []int64
	keys   keyBatch
	ranks  keys.Encoded
	rest   []int32
	sink   SourceSink
	// unmatchable are the rows of a batch whose keys can equal nothing.
	unmatchable []uint64
}

// NewBuilder returns a builder. Rows whose keys can equal nothing go straight to the sink.
func (j *Join) NewBuilder(sink SourceSink) *Builder {
	n := j.top.count()
	return &Builder{join: j, writer: j.top.source.NewWriter(n), rows: make([]int64, n), sink: sink}
}

// Add takes rows whose positions rise by one from first.
func (b *Builder) Add(key, rank []arrow.Array, first uint64) (err error) {
	j := b.join
	b.keys.load(j, key)
	if j.layout.ranked {
		b.ranks.Encode(rank)
	}
	rows := b.keys.allRows()
	if j.dense != nil {
		b.rest, err = j.dense.insert(&b.keys, first, b.rest[:0])
		if err != nil {
			return err
		}
		rows = b.rest
	} else if j.layout.keyBytes {
		b.keys.encode(key, rows)
	}
	var r record
	for _, at := range rows {
		row, word := int(at), b.keys.words[at]
		if b.keys.isUnmatchable(row) {
			b.unmatchable = append(b.unmatchable, first+uint64(row))
			continue
		}
		hash := hashOf(word, 0)
		if j.filter != nil {
			j.filter.add(word)
		}
		partition := j.top.of(hash)
		b.rows[partition]++
		if j.layout.headOnly() {
			writeHead(b.writer.Next(partition, headBytes), word, first+uint64(row))
			continue
		}
		r.word, r.position = word, first+uint64(row)
		if j.layout.paired {
			r.second = uint64(b.keys.seconds[row])
		}
		if j.layout.keyBytes {
			r.key = b.keys.encoded.Key(row)
		}
		if j.layout.ranked {
			r.rank = b.ranks.Key(row)
		}
		j.layout.write(b.writer, partition, &r)
	}
	if len(b.unmatchable) == 0 {
		return b.writer.Err()
	}
	err = b.sink.SourceOnly(b.unmatchable)
	b.unmatchable = b.unmatchable[:0]
	return cmp.Or(b.writer.Err(), err)
}

// Close hands over what the builder still holds.
func (b *Builder) Close() error {
	for partition, n := range b.rows {
		b.join.top.rows[partition].Add(n)
	}
	return b.writer.Flush()
}

// Prober takes target keys. It belongs to one goroutine.
type Prober struct {
	join   *Join
	writer *spill.Writer
	keys   keyBatch
	live   rowSet
	passed []int32
	// touched keeps the compiler from dropping the loads of warm.
	touched uint64
	out     output
}

// NewProber returns a prober for a sealed join.
func (j *Join) NewProber(sink Sink) *Prober {
	return &Prober{join: j, writer: j.top.target.NewWriter(j.top.count()), out: output{sink: sink}}
}

// TargetBatch is target rows whose positions rise by one from First.
type TargetBatch struct {
	Key   []arrow.Array
	First uint64
	// Rows are those that take part; nil means all.
	Rows []int32
	// Labels, if not nil, has an entry for each row. A row whose label is not zero is reported if it matches nothing.
	Labels []uint16
}

// labelled returns the position of a row, with its label.
func (b *TargetBatch) labelled(row int32) uint64 {
	if b.Labels == nil {
		return b.First + uint64(row)
	}
	return b.First + uint64(row) | uint64(b.Labels[row])<<labelShift
}

// Probe joins a batch, or keeps its keys for Finish.
func (p *Prober) Probe(b TargetBatch) error {
	j := p.join
	p.keys.load(j, b.Key)
	rows := b.Rows
	switch {
	case j.dense != nil:
		p.live = p.live.of(rows, len(p.keys.words))
		p.passed = j.dense.probe(&p.keys, &b, p.live, p.passed[:0], &p.out)
		rows = p.passed
	case j.filter != nil:
		rows = p.passFilter(&b)
	case rows == nil:
		rows = p.keys.allRows()
	}
	if j.layout.keyBytes {
		p.keys.encode(b.Key, rows)
	}
	for done := 0; done < len(rows); done += warmRows {
		some := rows[done:min(done+warmRows, len(rows))]
		if j.tableBytes > cachedBytes {
			p.warm(some)
		}
		p.probeTables(&b, some, done)
	}
	return cmp.Or(p.writer.Err(), p.out.err)
}

// passFilter returns the rows whose keys may be in the source, and reports the others.
func (p *Prober) passFilter(b *TargetBatch) []int32 {
	p.passed, p.live = p.passed[:0], p.live.of(b.Rows, len(p.keys.words))
	for i, live := range p.live {
		passing := p.join.filter.test(p.keys.wordsFrom(i*wordRows)) & live
		p.passed = appendRows(p.passed, i*wordRows, passing)
		p.out.allTargetOnly(b, i*wordRows, live&^passing)
	}
	return p.passed
}

const (
	warmRows = 256
	// cachedBytes is about what stays in the cache of one core.
	cachedBytes = 1 << 20
)

// warm loads the slots, the entries and the bytes that some keys will need. These loads do not wait for each other, so
// their cache misses overlap, which those of one lookup after another cannot.
func (p *Prober) warm(rows []int32) {
	var tables [warmRows]*table
	var held [warmRows]uint32
	n := 0
	for _, row := range rows {
		hash := hashOf(p.keys.words[row], 0)
		if t := p.join.resident[p.join.top.of(hash)]; t != nil && len(t.entries) > 0 {
			tables[n], held[n] = t, t.slots[uint32(hash)>>t.shift]
			n++
		}
	}
	for i, t := range tables[:n] {
		p.touched += t.entries[max(held[i], 1)-1].word
	}
	for i := 0; i < n && p.join.layout.paired; i++ {
		p.touched += tables[i].seconds[max(held[i], 1)-1]
	}
	for i := 0; i < n && p.join.layout.keyBytes; i++ {
		held[i] = tables[i].extras[max(held[i], 1)-1].key
	}
	for i := 0; i < n && p.join.layout.keyBytes; i++ {
		p.touched += uint64(tables[i].arena[held[i]])
	}
}

// probeTables joins some rows, whose encoded keys start at firstKey.
func (p *Prober) probeTables(b *TargetBatch, rows []int32, firstKey int) {
	j := p.join
	var r record
	for i, row := range rows {
		r.word, r.position = p.keys.words[row], b.labelled(row)
		hash := hashOf(r.word, 0)
		if p.keys.isUnmatchable(int(row)) {
			p.out.targetOnly(r.position)
			continue
		}
		if j.layout.paired {
			r.second = uint64(p.keys.seconds[row])
		}
		if j.layout.keyBytes {
			r.key = p.keys.encoded.Key(firstKey + i)
		}
		partition := j.top.of(hash)
		switch t := j.resident[partition]; {
		case t != nil:
			p.probeResident(t, hash, &r)
		case j.layout.keyBytes || j.layout.paired:
			j.layout.forTarget().write(p.writer, partition, &r)
		default:
			writeHead(p.writer.Next(partition, headBytes), r.word, r.position)
		}
	}
}

func (p *Prober) probeResident(t *table, hash uint64, r *record) {
	if index, _ := t.find(hash, r); index >= 0 {
		t.markShared(index)
		p.out.matched(t.entries[index].position, r.position)
	} else {
		p.out.targetOnly(r.position)
	}
}

// Close hands over what the prober still holds.
func (p *Prober) Close() error { return cmp.Or(p.writer.Flush(), p.out.flush()) }

// output gathers results into batches for a sink, and keeps its first error.
type output struct {
	sink                         Sink
	matchedSource, matchedTarget []uint64
	loneSource, loneTarget       []uint64
	labels                       []uint16
	err                          error
}

const outputRows = 2048

func (o *output) matched(source, target uint64) {
	o.matchedSource = append(o.matchedSource, source)
	o.matchedTarget = append(o.matchedTarget, target&(1<<labelShift-1))
	if len(o.matchedSource) == outputRows {
		_ = o.flush() // kept in o.err
	}
}

func (o *output) sourceOnly(source uint64) {
	o.loneSource = append(o.loneSource, source)
	if len(o.loneSource) == outputRows {
		_ = o.flush()
	}
}

func (o *output) targetOnly(target uint64) {
	if target>>labelShift == 0 {
		return
	}
	o.loneTarget = append(o.loneTarget, target&(1<<labelShift-1))
	o.labels = append(o.labels, uint16(target>>labelShift))
	if len(o.labels) == outputRows {
		_ = o.flush()
	}
}

// allTargetOnly is targetOnly for the rows of one word of a set.
func (o *output) allTargetOnly(b *TargetBatch, first int, word uint64) {
	for ; b.Labels != nil && word != 0; word &= word - 1 {
		o.targetOnly(b.labelled(int32(first + bits.TrailingZeros64(word))))
	}
}

func (o *output) flush() error {
	if o.err == nil && len(o.matchedSource) > 0 {
		o.err = o.sink.Matched(o.matchedSource, o.matchedTarget)
	}
	if o.err == nil && len(o.loneSource) > 0 {
		o.err = o.sink.SourceOnly(o.loneSource)
	}
	if o.err == nil && len(o.loneTarget) > 0 {
		o.err = o.sink.TargetOnly(o.loneTarget, o.labels)
	}
	o.matchedSource, o.matchedTarget = o.matchedSource[:0], o.matchedTarget[:0]
	o.loneSource, o.loneTarget, o.labels = o.loneSource[:0], o.loneTarget[:0], o.labels[:0]
	return o.err
}
