package text

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"mergeinsert/pkg/errs"
)

// maxBlockCells bounds a block of objects that each have few of many keys.
const maxBlockCells = 256 << 10

// jsonSyntax reads objects: one on each line, one after another over many lines, or all in one array. Each key is a
// column, whose nested values stay JSON.
type jsonSyntax struct {
	name     string
	nullText []string
	// byLine says that each line is whole objects. inArray says that they are the items of an array.
	byLine, inArray bool
	closers         atomic.Int64

	mu   sync.Mutex
	keys map[string]*jsonKey
}

type jsonKey struct {
	name string
	slot int
	// first is the chunk and the offset where the key first appears.
	first [2]int
}

func newJSON(input *splitter, options Options) (*jsonSyntax, error) {
	j := &jsonSyntax{name: input.name, nullText: options.nullText, keys: map[string]*jsonKey{}}
	s := scanner{data: input.pending}
	if s.peek() == '[' {
		j.inArray = true
		input.drop(s.at + 1)
		return j, nil
	}
	s.data = s.data[:lineEnd(s.data, s.at)]
	j.byLine = s.skip(0) == nil
	return j, nil
}

func (j *jsonSyntax) cut(data []byte) (whole int) {
	if j.byLine {
		return wholeLines(data)
	}
	depth := 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			for at = plainEnd(data, at+1); at < len(data) && data[at] != '"' && !isLineEnd(data[at]); at = plainEnd(data, at+1) {
				if data[at] == '\\' && at+1 < len(data) {
					at++
				}
			}
		case '{', '[':
			if depth++; depth > MaxNesting {
				return at + 1 // the parser refuses it
			}
		case '}', ']':
			if depth = max(depth-1, 0); depth == 0 {
				whole = at + 1
			}
		}
	}
	return whole
}

// objectReader reads the objects of one chunk.
type objectReader struct {
	scanner
	syntax *jsonSyntax
	chunk  int
	out    *blockBuilder
	known  map[string]*jsonKey
	// usual has the keys of the object before, which most likely come again in that order.
	usual []*jsonKey
}

func (j *jsonSyntax) parse(in chunk, out *blockBuilder) error {
	r := &objectReader{scanner: scanner{data: in.data}, syntax: j, chunk: in.number, out: out, known: map[string]*jsonKey{}}
	for r.passSeparators(); r.at < len(in.data); r.passSeparators() {
		start := r.at
		if err := r.object(); err != nil {
			if j.byLine || errors.Is(err, errJSONEnds) {
				r.at = start
			}
			return in.errorAt(r.at, "%v", err)
		}
		if out.starts = append(out.starts, int32(start)); len(out.starts)*len(out.columns) >= maxBlockCells {
			if err := out.flush(in); err != nil {
				return err
			}
		}
	}
	return out.flush(in)
}

// passSeparators passes over what may stand between objects, such as the byte-order mark of a file joined with cat.
func (r *objectReader) passSeparators() {
	const recordSeparator = 0x1e
	for {
		switch c := r.peek(); {
		case c == ',' || c == recordSeparator:
			r.at++
		case c == ']' && r.syntax.inArray:
			r.syntax.closers.Add(1)
			r.at++
		case c == utf8Mark[0] && bytes.HasPrefix(r.data[r.at:], []byte(utf8Mark)):
			r.at += len(utf8Mark)
		default:
			return
		}
	}
}

func (r *objectReader) object() error {
	if r.peek() != '{' {
		return r.unexpected("an object, one for each row,")
	}
	row := len(r.out.starts)
	for i := 0; ; i++ {
		if more, err := r.more(i == 0, '}'); !more {
			return err
		}
		key, err := r.nextKey(i)
		if err != nil {
			return err
		}
		column := &r.out.columns[key.slot]
		if column.rows() > row {
			return fmt.Errorf("the object has the key %q twice", key.name)
		}
		column.padTo(row)
		kind := r.kind()
		if column.data, err = r.text(column.data, 1); err != nil {
			return err
		}
		if kind == 0 || kind == HasString && r.syntax.nullText != nil && isOneOf(column.open(), r.syntax.nullText) {
			column.discard()
			continue
		}
		column.end()
		r.out.traits[key.slot] |= kind
	}
}

// nextKey reads key number i of an object.
func (r *objectReader) nextKey(i int) (*jsonKey, error) {
	name, err := r.name()
	if err != nil {
		return nil, err
	}
	if i < len(r.usual) && r.usual[i].name == string(name) {
		return r.usual[i], nil
	}
	key := r.known[string(name)]
	if key == nil {
		if key, err = r.syntax.register(string(name), [2]int{r.chunk, r.at}); err != nil {
			return nil, err
		}
		r.known[key.name] = key
		r.out.grow(key.slot + 1)
	}
	r.usual = grown(r.usual, i+1)
	r.usual[i] = key
	return key, nil
}

func (j *jsonSyntax) register(name string, at [2]int) (*jsonKey, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	key := j.keys[name]
	switch {
	case key == nil && len(j.keys) == MaxColumns:
		return nil, fmt.Errorf("the objects have more than the limit of %d different keys", MaxColumns)
	case key == nil:
		key = &jsonKey{name: name, slot: len(j.keys) + 1, first: at}
		j.keys[name] = key
	case slices.Compare(at[:], key.first[:]) < 0:
		key.first = at
	}
	return key, nil
}

func (j *jsonSyntax) finish(_ context.Context, file *File, traits []Traits) error {
	if j.inArray && j.closers.Load() != 1 {
		return errs.Data.Errorf("%s: the JSON array does not end with one ']'; it may be cut short", j.name)
	}
	file.JSON = true
	keys := make([]*jsonKey, 0, len(j.keys))
	for _, key := range j.keys {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b *jsonKey) int { return cmp.Or(a.first[0]-b.first[0], a.first[1]-b.first[1]) })
	for _, key := range keys {
		file.Columns = append(file.Columns, Column{key.name, key.slot, traits[key.slot] & (firstSpelling - 1)})
	}
	if len(keys) == 0 && len(file.Blocks) > 0 {
		return errs.Data.Errorf("%s has only empty objects", j.name)
	}
	return nil
}
