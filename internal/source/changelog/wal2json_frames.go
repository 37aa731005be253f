package changelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// wal2json reads the output of PostgreSQL's wal2json plugin. It finds the transactions and their changes in one pass
// over all the inputs, since a transaction may be larger than memory, or go on in the next file.
//
// Format version 1 has an object for each transaction, with its changes in an array. Version 2 has an object for each
// change, between one for the begin and one for the commit.
type wal2json struct {
	// open is the transaction that has begun and not ended, or nil.
	open *transaction
	// firstCut is where the first transaction begins that was cut off, and cuts is how many there are.
	firstCut errs.Location
	cuts     int
	// unfinished is where the transaction begins that is still open at the end of the log.
	unfinished errs.Location
}

// transaction is what its begin says, and how far it has come.
type transaction struct {
	begins errs.Location
	// start has the position of the commit, or 0, and its time.
	start     stamp
	inArray   bool
	changes   int64
	committed bool
}

// change is the object of one change. Its stamp has what its transaction says.
type change struct {
	raw []byte
	stamp
}

// frames is the changes in one chunk.
type frames struct {
	name    string
	changes []change
	// open is the transaction that goes on after the chunk, or nil. Its changes start at openFrom.
	open     *transaction
	openFrom int
	// keepsMalformed says that a change which is not JSON is no failure of the input.
	keepsMalformed bool
}

// header is the members of an object that say what it is. Its values are JSON, and are empty if it lacks them.
type header struct {
	action, kind, lsn, nextLSN, timestamp []byte
	// hasArray says that the reader has stopped in the array of changes.
	hasArray bool
}

var (
	errNoPosition = errors.New("the change has no LSN, so it cannot be put in order; " +
		"start wal2json with the option include-lsn=1")
	errNoBegin = errors.New("the log has the end of a transaction without its beginning; " +
		"apply this file together with the one before it")
)

func (*wal2json) inOrder() bool { return true }

func (w *wal2json) finish(ctx context.Context) {
	if w.open != nil {
		w.unfinished = w.open.begins
	}
	w.cutOff(&frames{})
	if w.cuts > 0 {
		progress.Warnf(ctx, "%s: a transaction is cut off, and was left out (%d in all); "+
			"it is applied once a log has the whole of it", w.firstCut, w.cuts)
	}
}

// ending is what follows some data in its input.
type ending int

const (
	goesOn ending = iota
	endsAfterLine
	endsInLine
)

// frame adds the whole changes at the start of data to out, and returns how many bytes it has used.
func (w *wal2json) frame(out *frames, data []byte, line int64, end ending) (used int, err error) {
	// An error this near the end may be only half of a word, such as -Infinity, or of an escape.
	const longestWord = 16
	var r text.JSONReader
	r.Reset(data)
	lines := lineCounter{data: data, line: line}
	for {
		separators := ",[]"
		if w.open != nil && w.open.inArray {
			separators = ","
		}
		first := passSeparators(&r, separators)
		used, out.open = len(data)-len(r.Rest()), w.open
		if used == len(data) {
			return used, nil
		}
		at := errs.Location{File: out.name, Line: lines.at(used)}
		h, err := readHeader(&r, w.open != nil && w.open.inArray)
		isCut := err != nil && (first == '{' || first == ']') && len(r.Rest()) < longestWord
		switch {
		case isCut && end == goesOn:
			return used, nil
		case isCut && (end == endsInLine || text.EndsTooSoon(err)):
			if w.open == nil {
				w.open, out.openFrom = &transaction{begins: at}, len(out.changes)
			}
			w.cutOff(out)
			return len(data), nil
		case err == nil && first == ']':
			w.commit(out)
		case err == nil:
			err = w.take(out, h, data[used:len(data)-len(r.Rest())], at)
		case out.keepsMalformed:
			record, rest, isWhole := bytes.Cut(data[used:], []byte("\n"))
			if !isWhole && end == goesOn {
				return used, nil
			}
			if isOneChange(record) && (len(rest) > 0 || end != endsInLine) { // parsing it fails, and sets it aside
				err = w.take(out, header{action: []byte(`"I"`)}, record, at)
				r.Reset(rest)
			}
		}
		if err != nil {
			return used, errorAt(at.File, at.Line, err)
		}
	}
}

// readHeader reads an object, unless it has an array of changes. Within that array, it also reads the array's end.
func readHeader(r *text.JSONReader, inArray bool) (h header, err error) {
	first := !inArray || r.Peek() != ']'
	if !first {
		r.Advance(1)
	}
	for ; ; first = false {
		key, ok, err := r.Member(first)
		if !ok {
			return h, err
		}
		if string(key) == "change" && r.Peek() == '[' {
			r.Advance(1)
			h.hasArray = true
			return h, nil
		}
		raw, err := r.Raw()
		if err != nil {
			return h, err
		}
		switch string(key) {
		case "action":
			h.action = raw
		case "kind":
			h.kind = raw
		case "lsn":
			h.lsn = raw
		case "nextlsn":
			h.nextLSN = raw
		case "timestamp":
			h.timestamp = raw
		}
	}
}

// take deals with one object, or with the start of one that has an array of changes.
func (w *wal2json) take(out *frames, h header, raw []byte, at errs.Location) error {
	switch action := string(text.Unquoted(h.action)); {
	case h.hasArray || action == "B":
		w.cutOff(out)
		start, err := h.transactionStamp()
		w.open, out.openFrom = &transaction{begins: at, start: start, inArray: h.hasArray}, len(out.changes)
		return err
	case action == "C":
		end, err := h.transactionStamp()
		if w.open == nil || w.open.begins.File != at.File && w.open.start.position != end.position {
			return errNoBegin
		}
		w.commit(out)
		return err
	case action == "" && h.kind == nil:
		return errors.New(`the object is not from wal2json: it has neither "action" nor "change"`)
	case w.open != nil:
		w.open.changes++
		c := change{raw, w.open.start}
		c.line, c.order = at.Line, w.open.changes
		out.changes = append(out.changes, c)
	case action == "":
		return errNoBegin
	default: // include-transaction=0
		out.changes = append(out.changes, change{raw, stamp{line: at.Line}})
	}
	return nil
}

func (w *wal2json) commit(out *frames) {
	w.open.committed = true
	w.open, out.open = nil, nil
}

// cutOff forgets the open transaction, if there is one. PostgreSQL sends it again from its beginning.
func (w *wal2json) cutOff(out *frames) {
	if w.open == nil {
		return
	}
	if w.cuts == 0 {
		w.firstCut = w.open.begins
	}
	w.cuts++
	w.open, out.open, out.changes = nil, nil, out.changes[:out.openFrom]
}

// transactionStamp returns the position and the time of a commit. Both format versions have the LSN that follows it.
func (h header) transactionStamp() (at stamp, err error) {
	lsn := h.nextLSN
	if isNull(lsn) {
		lsn = h.lsn
	}
	at.position, err = parseLSN(lsn)
	if err != nil {
		return at, err
	}
	at.micros, at.hasTime, err = parseCommitTime(h.timestamp)
	return at, err
}

// parseLSN reads a position such as "16/B374D848". It returns 0 for none.
func parseLSN(raw []byte) (int64, error) {
	if isNull(raw) {
		return 0, nil
	}
	highDigits, lowDigits, _ := strings.Cut(textOf(raw), "/")
	high, errHigh := strconv.ParseUint(highDigits, 16, 32)
	low, errLow := strconv.ParseUint(lowDigits, 16, 32)
	if errHigh != nil || errLow != nil || high > math.MaxInt32 {
		return 0, fmt.Errorf("%.40s is not an LSN such as 16/B374D848", raw)
	}
	return int64(high<<32 | low), nil
}

func parseCommitTime(raw []byte) (micros int64, ok bool, err error) {
	if isNull(raw) {
		return 0, false, nil
	}
	moment, err := parse.DateTime(textOf(raw), "")
	if err != nil {
		return 0, false, fmt.Errorf("the time of the commit, %.60s, %w", raw, err)
	}
	micros, ok = moment.Micros()
	return micros, ok, nil
}
