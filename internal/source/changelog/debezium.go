package changelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
)

// debezium reads the envelopes of Debezium's connectors, as Kafka Connect's JSON converter writes them.
type debezium struct{}

func (debezium) inOrder() bool          { return false }
func (debezium) finish(context.Context) {}

func (debezium) newParser(name string, input *text.Splitter, out *writer) parser {
	return &debeziumParser{name: name, input: input, out: out}
}

type debeziumParser struct {
	name    string
	input   *text.Splitter
	out     *writer
	schemas schemaCache
	event   envelope
	// key is the key of the record, as JSON, or nil.
	key []byte
}

// envelope is one record. Its values are JSON, and are empty if it lacks them.
type envelope struct {
	schema        *connectSchema
	op            []byte
	before, after image
	source        origin
	// hasData says that it has a member which no heartbeat has. isNotice says that it tells of a transaction or of
	// a change of schema.
	hasData, isNotice bool
}

func (p *debeziumParser) cut(buffer *[]byte) (text.Chunk, error) {
	return p.input.Next(buffer, p.input.WholeValues)
}

func (p *debeziumParser) parse(chunk text.Chunk) error {
	var r text.JSONReader
	r.Reset(chunk.Data)
	lines := lineCounter{data: chunk.Data, line: chunk.Line}
	for passSeparators(&r, ",[]"); len(r.Rest()) > 0; passSeparators(&r, ",[]") {
		record, first := r.Rest(), len(p.out.lines)
		line := lines.at(len(chunk.Data) - len(record))
		err := p.readRecord(&r)
		if err == nil {
			err = p.writeEvent(line)
		}
		if err == nil {
			continue
		}
		err = errorAt(p.name, line, err)
		record, rest, _ := bytes.Cut(record, []byte("\n"))
		if !p.input.IsByLine() || chunk.Unterminated && len(rest) == 0 { // which may be cut short
			return err
		}
		if err := p.out.setAside(p.input, first, record, err); err != nil {
			return err
		}
		r.Reset(rest)
	}
	return nil
}

// readRecord reads a value, or a key and a value with a tab between them, as Kafka's console consumer prints them.
func (p *debeziumParser) readRecord(r *text.JSONReader) error {
	p.key = nil
	record := r.Rest()
	if err := p.readValue(r); err != nil || r.Rest()[0] != '\t' || len(p.event.op) > 0 && p.event.source.isThere {
		return err
	}
	p.key = record[:len(record)-len(r.Rest())]
	if rest := bytes.TrimLeft(r.Rest(), "\t \r"); rest[0] == '\n' { // a tombstone
		p.event.hasData, p.event.op = false, nil
		return nil
	}
	return p.readValue(r)
}

func (p *debeziumParser) readValue(r *text.JSONReader) error {
	p.event = envelope{before: p.event.before[:0], after: p.event.after[:0]}
	return p.readEnvelope(r, 0)
}

// readEnvelope reads an envelope, a tombstone, or a wrapper around either, which lies in so many others.
func (p *debeziumParser) readEnvelope(r *text.JSONReader, depth int) (err error) {
	const mostWrappers = 2
	e := &p.event
	if r.Peek() == 'n' {
		_, err = r.Raw()
		return err
	}
	return r.Members(func(key []byte) error {
		isObject := r.Peek() == '{'
		switch name := batch.View(key); {
		case name == "before" && isObject:
			e.before, err = readImage(r, e.before)
		case name == "after" && isObject:
			e.after, err = readImage(r, e.after)
			e.hasData = true
		case name == "source" && isObject:
			err = e.source.read(r)
		case name == "op":
			e.op, err = r.Raw()
		case name == "schema" && isObject:
			e.schema, err = p.schemas.read(r)
		case (name == "payload" || name == "value") && depth < mostWrappers && (isObject || r.Peek() == 'n'):
			e.isNotice = e.isNotice || !isObject
			err = p.readEnvelope(r, depth+1)
		case name == "key" && isObject:
			p.key, err = r.Raw()
		default:
			_, err = r.Raw()
			e.isNotice = e.isNotice || name == "ddl" || name == "event_count" || name == "data_collections"
			e.hasData = e.hasData || name != "ts_ms" && name != "ts_us" && name != "ts_ns" && name != "schema"
		}
		return err
	})
}

func readImage(r *text.JSONReader, row image) (image, error) {
	for first := true; ; first = false {
		name, ok, err := r.Member(first)
		if !ok {
			return row, err
		}
		raw, err := r.Raw()
		if err != nil {
			return row, err
		}
		row = append(row, cell{name: name, raw: raw})
	}
}

func (p *debeziumParser) writeEvent(line int64) error {
	e, out := &p.event, p.out
	op := batch.View(text.Unquoted(e.op))
	switch {
	case op == "m" || op == "" && (e.isNotice || !e.hasData):
		return nil
	case op == "" || !e.source.isThere:
		return errors.New(`the record is not a Debezium envelope, which has "op" and "source"; ` +
			"for flat rows, use --log-format rows with --op-column and --sequence-by")
	}
	if picked, err := out.picks(e.source.database, e.source.schema, e.source.table); !picked {
		return err
	}
	at, err := e.source.stamp(op == "r")
	if err != nil {
		return err
	}
	at.line = line
	if p.key != nil && len(out.found.key) == 0 {
		out.declareKey(keyColumns(p.key))
	}
	e.schema.describe(e.before)
	e.schema.describe(e.after)
	switch op {
	case "t":
		return out.write(Truncate, at, nil, false)
	case "d":
		dropPlaceholders(e.before)
		return out.delete(at, e.before)
	case "r", "c", "u":
		return p.writeRow(op, at)
	}
	return fmt.Errorf("the operation %q is none of Debezium's c, r, u, d and t", op)
}

func (p *debeziumParser) writeRow(op string, at stamp) error {
	e := &p.event
	if len(e.after) == 0 {
		return fmt.Errorf(`the operation is %q, but "after" has no row`, op)
	}
	isPartial := op != "r" && dropPlaceholders(e.after)
	switch {
	case op == "u":
		dropPlaceholders(e.before)
		e.before = slices.DeleteFunc(e.before, func(c cell) bool { return c.raw == nil })
		return p.out.update(at, e.before, e.after)
	case isPartial: // the second half of a change of key, as no insert lacks a value
		p.out.found.updates++
		return p.out.write(Move, at, e.after, true)
	}
	return p.out.write(Upsert, at, e.after, false)
}

// dropPlaceholders makes the row lack the values that Debezium did not have, and reports whether there were any.
func dropPlaceholders(row image) (found bool) {
	for i := range row {
		if c := &row[i]; isPlaceholder(c.raw) {
			c.raw, found = nil, true
		}
	}
	return found
}

// keyColumns returns the columns in the key of a record, which may have a schema wrapper.
func keyColumns(key []byte) image {
	var r text.JSONReader
	r.Reset(key)
	members, _ := readImage(&r, nil) // a key that is no object has no columns
	if payload := members.find("payload"); payload != nil && members.find("schema") != nil {
		return keyColumns(payload.raw)
	}
	const addedForSharedTopics = "__dbz__physicalTableIdentifier"
	return slices.DeleteFunc(members, func(c cell) bool { return string(c.name) == addedForSharedTopics })
}
