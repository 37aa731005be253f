package changelog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
)

type wal2jsonParser struct {
	log    *wal2json
	input  *text.Splitter
	out    *writer
	frames frames
	// encodings has those of PostgreSQL's types, by their names as JSON.
	encodings map[string]*encoding
	change    walChange
}

// walChange is one change, in either format version. Its values are JSON, and are empty if it lacks them.
type walChange struct {
	action, schema, table, lsn, timestamp []byte
	row, identity, primaryKey             image
}

func (w *wal2json) newParser(name string, input *text.Splitter, out *writer) parser {
	return &wal2jsonParser{
		log: w, input: input, out: out, encodings: map[string]*encoding{},
		frames: frames{name: name, keepsMalformed: input.Malformed != nil},
	}
}

func (p *wal2jsonParser) cut(buffer *[]byte) (text.Chunk, error) {
	f := &p.frames
	f.changes, f.openFrom = f.changes[:0], 0
	var used int
	var failure error
	chunk, err := p.input.Next(buffer, func(data []byte) int {
		used, failure = p.log.frame(f, data, p.input.Line(), goesOn)
		if failure != nil {
			used = len(data)
		}
		return used
	})
	if err == nil && used == 0 {
		end := endsAfterLine
		if chunk.Unterminated {
			end = endsInLine
		}
		_, failure = p.log.frame(f, chunk.Data, chunk.Line, end)
	}
	return chunk, cmp.Or(failure, err)
}

func (p *wal2jsonParser) parse(text.Chunk) error {
	f := &p.frames
	p.out.awaits = nil
	for i, c := range f.changes {
		if i == f.openFrom && f.open != nil {
			if err := p.out.flush(); err != nil {
				return err
			}
			p.out.awaits = f.open
		}
		first := len(p.out.lines)
		err := p.read(c.raw)
		if err == nil {
			err = p.write(c.stamp)
		}
		if err == nil {
			continue
		}
		if err := p.out.setAside(p.input, first, c.raw, errorAt(f.name, c.line, err)); err != nil {
			return err
		}
	}
	return nil
}

func (p *wal2jsonParser) read(raw []byte) error {
	var r text.JSONReader
	r.Reset(raw)
	c := &p.change
	*c = walChange{row: c.row[:0], identity: c.identity[:0], primaryKey: c.primaryKey[:0]}
	var visit func(key []byte) error
	visit = func(key []byte) (err error) {
		switch name := batch.View(key); name {
		case "action", "kind":
			c.action, err = r.Raw()
		case "schema":
			c.schema, err = r.Raw()
		case "table":
			c.table, err = r.Raw()
		case "lsn":
			c.lsn, err = r.Raw()
		case "timestamp":
			c.timestamp, err = r.Raw()
		case "columns":
			err = p.readColumns(&r, &c.row)
		case "identity":
			err = p.readColumns(&r, &c.identity)
		case "pk", "oldkeys":
			if r.Peek() == '{' {
				return r.Members(visit)
			}
			err = p.readColumns(&r, &c.primaryKey)
		case "columnnames", "columntypes", "columnvalues":
			err = p.readList(&r, &c.row, name[len("column"):])
		case "keynames", "keytypes", "keyvalues":
			err = p.readList(&r, &c.identity, name[len("key"):])
		case "pknames":
			err = p.readList(&r, &c.primaryKey, "names")
		default:
			_, err = r.Raw()
		}
		return err
	}
	return r.Members(visit)
}

// readColumns reads version 2's array, which has an object for each column.
func (p *wal2jsonParser) readColumns(r *text.JSONReader, row *image) error {
	return r.Items(func() error {
		*row = append(*row, cell{})
		return r.Members(func(key []byte) error {
			raw, err := r.Raw()
			p.fill(&(*row)[len(*row)-1], batch.View(key), raw)
			return err
		})
	})
}

// readList reads one of version 1's arrays, which has the names, the types or the values of all columns.
func (p *wal2jsonParser) readList(r *text.JSONReader, row *image, of string) error {
	i := 0
	return r.Items(func() error {
		if i == len(*row) {
			*row = append(*row, cell{})
		}
		raw, err := r.Raw()
		p.fill(&(*row)[i], of[:len(of)-len("s")], raw)
		i++
		return err
	})
}

func (p *wal2jsonParser) fill(c *cell, part string, raw []byte) {
	const mostTypes = 1000
	switch part {
	case "name":
		c.name = text.Unquoted(raw)
	case "value":
		c.raw = raw
	case "type":
		c.encoding = p.encodings[string(raw)]
		if c.encoding != nil {
			return
		}
		c.encoding = postgresEncoding(textOf(raw))
		if len(p.encodings) < mostTypes {
			p.encodings[string(raw)] = c.encoding
		}
	}
}

func (p *wal2jsonParser) write(at stamp) (err error) {
	c, out := &p.change, p.out
	action := batch.View(text.Unquoted(c.action))
	if action == "M" || action == "message" {
		return nil
	}
	if picked, err := out.picks(nil, c.schema, c.table); !picked {
		return err
	}
	at, err = c.complete(at)
	if err != nil {
		return err
	}
	isBroken := func(c cell) bool { return c.name == nil || c.raw == nil }
	if slices.ContainsFunc(c.row, isBroken) || slices.ContainsFunc(c.identity, isBroken) {
		return errors.New("the change does not have a name and a value for each of its columns")
	}
	out.declareKey(c.primaryKey)
	switch action {
	case "I", "insert":
		return out.write(Upsert, at, c.row, false)
	case "U", "update":
		// An unchanged TOAST value is left out of the row, but the identity may have it.
		for _, old := range c.identity {
			if c.row.find(batch.View(old.name)) == nil {
				c.row = append(c.row, old)
			}
		}
		return out.update(at, c.identity, c.row)
	case "D", "delete":
		return out.delete(at, c.identity)
	case "T", "truncate":
		return out.write(Truncate, at, nil, false)
	}
	return fmt.Errorf("wal2json has no change %.40q", action)
}

// complete adds what a change says of itself to what its transaction says.
func (c *walChange) complete(at stamp) (_ stamp, err error) {
	lsn, err := parseLSN(c.lsn)
	switch {
	case err != nil:
		return at, err
	case lsn == 0 && at.position == 0:
		return at, errNoPosition
	}
	at.position, at.order = cmp.Or(at.position, lsn), cmp.Or(lsn, at.order)
	if !at.hasTime {
		at.micros, at.hasTime, err = parseCommitTime(c.timestamp)
	}
	return at, err
}
