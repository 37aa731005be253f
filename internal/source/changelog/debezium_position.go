package changelog

import (
	"bytes"
	"errors"
	"fmt"

	"mergeinsert/internal/format/text"
)

// origin is the "source" of a Debezium envelope. Its values are JSON, and are empty if it lacks them.
type origin struct {
	isThere                 bool
	database, schema, table []byte
	millis, micros          []byte
	// lsn and sequence are PostgreSQL's, and the others MySQL's and MariaDB's.
	lsn, sequence     []byte
	file, offset, row []byte
}

func (o *origin) read(r *text.JSONReader) error {
	o.isThere = true
	for first := true; ; first = false {
		key, ok, err := r.Member(first)
		if !ok {
			return err
		}
		raw, err := r.Raw()
		if err != nil {
			return err
		}
		switch string(key) {
		case "db":
			o.database = raw
		case "schema":
			o.schema = raw
		case "table":
			o.table = raw
		case "ts_ms":
			o.millis = raw
		case "ts_us":
			o.micros = raw
		case "lsn":
			o.lsn = raw
		case "sequence":
			o.sequence = raw
		case "file":
			o.file = raw
		case "pos":
			o.offset = raw
		case "row":
			o.row = raw
		}
	}
}

// stamp returns where an event stands. A row of a snapshot comes before the changes at its position.
func (o *origin) stamp(isSnapshot bool) (at stamp, err error) {
	if isNull(o.file) {
		at, err = o.postgresPosition()
	} else {
		at, err = o.binlogPosition()
	}
	if isSnapshot {
		at.order = 0
	}
	at.micros, at.hasTime = integerOf(o.micros)
	if !at.hasTime {
		at.micros, at.hasTime = integerOf(o.millis)
		at.micros *= 1000
	}
	return at, err
}

// postgresPosition puts a change after the commit before its own. Its LSN alone would not do: a transaction that is
// open during a snapshot has changes below the snapshot's LSN, although the snapshot does not have them.
func (o *origin) postgresPosition() (stamp, error) {
	// The sequence is an array in a string, such as "[\"24023119\",\"24023128\"]": that commit's LSN, and the change's.
	first, second, _ := bytes.Cut(o.sequence, []byte{','})
	lastCommit, _ := digitsIn(first)
	lsn, ok := integerOf(o.lsn)
	if !ok {
		lsn, ok = digitsIn(second)
	}
	if !ok {
		return stamp{}, errors.New(`the "source" of the event has neither PostgreSQL's "lsn" nor MySQL's "file" and ` +
			`"pos"; for other databases, flatten the events and use --log-format rows`)
	}
	return stamp{position: max(lastCommit, lsn), order: lsn}, nil
}

// digitsIn reads the first run of digits in some text.
func digitsIn(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if c >= '0' && c <= '9' {
			n, ok = 10*n+int64(c-'0'), true
		} else if ok {
			break
		}
	}
	return n, ok
}

// binlogPosition joins the number of a file, as in mysql-bin.000003, and an offset in it. The digits stay readable.
func (o *origin) binlogPosition() (stamp, error) {
	const offsetsInFile, mostFiles = 100_000_000_000, 90_000_000
	name := text.Unquoted(o.file)
	file, hasFile := digitsIn(name[bytes.LastIndexByte(name, '.')+1:])
	offset, hasOffset := integerOf(o.offset)
	if !hasFile || !hasOffset || file < 0 || file > mostFiles || offset < 0 || offset >= offsetsInFile {
		return stamp{}, fmt.Errorf(`"file" %.60q and "pos" %.20q are not a position in a binlog`, name, o.offset)
	}
	row, _ := integerOf(o.row)
	return stamp{position: file*offsetsInFile + offset, order: row + 1}, nil
}
