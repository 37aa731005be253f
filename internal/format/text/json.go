package text

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/pkg/errs"
)

// maxBlockCells bounds a block of objects that each have few of many keys.
const maxBlockCells = 256 << 10

// jsonSyntax reads objects: one on each line, one after another over many lines, or in arrays. Each key is a
// column, whose nested values stay JSON.
type jsonSyntax struct {
	name      string
	nullText  []string
	firstSlot int
	// byLine says that each line is whole objects.
	byLine bool
	// openArrays is the number of arrays of objects that were opened, less those that were closed.
	openArrays atomic.Int64

	mu   sync.Mutex
	keys map[string]*jsonKey
	// families has the keys by their lower case.
	families map[string]*keyFamily
}

type jsonKey struct {
	name string
	slot int
	// first is the chunk and the offset where the key first appears.
	first  [2]int
	family *keyFamily
	// users counts the chunks that have the key in an object which is not malformed.
	users atomic.Int64
}

// keyFamily is the keys that differ only in case. They are one column, unless some object has two of them.
type keyFamily struct {
	number   int
	distinct atomic.Bool
}

// newKeys returns a syntax that gives its keys the slots from one on.
func newKeys(name string, nullText []string, firstSlot int) *jsonSyntax {
	return &jsonSyntax{
		name: name, nullText: nullText, firstSlot: firstSlot,
		keys: map[string]*jsonKey{}, families: map[string]*keyFamily{},
	}
}

func newJSON(input *splitter, options Options) *jsonSyntax {
	j := newKeys(input.name, options.NullText, ShapeSlot+1)
	s := scanner{data: input.pending}
	if s.peek() != '[' {
		s.data = s.data[:lineEnd(s.data, s.at)]
		j.byLine = s.skip(0) == nil || options.Malformed != nil && hasObjectOnSecondLine(input.pending)
	}
	return j
}

func (j *jsonSyntax) cut(data []byte) (whole int) {
	if j.byLine {
		return wholeLines(data)
	}
	depth := 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			at = stringEnd(data, at+1)
		case '{', '[':
			if depth > 0 || data[at] == '{' { // an array of rows may be cut between them
				depth++
			}
			if depth > MaxNesting {
				return at + 1 // the parser refuses it
			}
		case '}', ']':
			depth = max(depth-1, 0)
			if depth == 0 {
				whole = at + 1
			}
		}
	}
	return whole
}

// stringEnd returns the position of the quote that closes a string, or else of the end of its line.
func stringEnd(data []byte, at int) int {
	for at = plainEnd(data, at); at < len(data) && data[at] != '"' && !isLineEnd(data[at]); at = plainEnd(data, at+1) {
		if data[at] == '\\' && at+1 < len(data) {
			at++
		}
	}
	return at
}

// objectReader reads the objects of one chunk.
type objectReader struct {
	scanner
	syntax *jsonSyntax
	chunk  int
	out    *blockBuilder
	known  map[string]*member
	// opening stands before the first member of an object.
	opening member
	// objects counts those begun, and lastObject has the latest with a key of each family.
	objects    int
	lastObject []int
	// shape is that of the object so far.
	shape []byte
	// fresh has the keys that this object added to known, and traitsBefore the traits without it.
	fresh        []*jsonKey
	traitsBefore []Traits
}

// member is a key as one chunk has it.
type member struct {
	*jsonKey
	// next is the member that came after this one last time, and most likely does again. lead is the text from the
	// end of this one's value, or from the opening brace, up to the value of that one.
	next *member
	lead []byte
}

func (j *jsonSyntax) parse(in chunk, out *blockBuilder) error {
	r := &objectReader{scanner: scanner{data: in.data}, syntax: j, chunk: in.number, out: out}
	r.known = map[string]*member{}
	out.grow(ShapeSlot + 1)
	for r.passSeparators(); r.at < len(in.data); r.passSeparators() {
		start := r.at
		if err := r.row(in); err != nil {
			if err := r.skipMalformed(in, start, err); err != nil {
				return err
			}
			continue
		}
		out.put(ShapeSlot, batch.View(r.shape))
		out.starts = append(out.starts, int32(start))
		if len(out.starts)*len(out.columns) >= maxBlockCells {
			if err := out.flush(in); err != nil {
				return err
			}
		}
	}
	return out.flush(in)
}

// row reads the next object of a chunk.
func (r *objectReader) row(in chunk) error {
	start := r.at
	r.shape, r.fresh = append(r.shape[:0], 0), r.fresh[:0]
	if in.malformed != nil {
		r.traitsBefore = append(r.traitsBefore[:0], r.out.traits...)
	}
	if err := r.object(); err != nil {
		if r.syntax.byLine || errors.Is(err, errJSONEnds) {
			r.at = start
		}
		return in.errorAt(r.at, "%v", err)
	}
	if !in.isGarbled {
		return nil
	}
	return in.checkRecord(start, r.at)
}

// passSeparators passes over what may stand between objects, such as the byte-order mark of a file joined with cat.
func (r *objectReader) passSeparators() {
	const recordSeparator = 0x1e
	for {
		switch c := r.peek(); {
		case c == ',' || c == recordSeparator:
			r.at++
		case c == '[' && looksLikeJSON(r.data[r.at:]):
			r.syntax.openArrays.Add(1)
			r.at++
		case c == ']':
			r.syntax.openArrays.Add(-1)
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
	r.objects++
	for key := &r.opening; ; {
		if key.next != nil && bytes.HasPrefix(r.data[r.at:], key.lead) {
			key, r.at = key.next, r.at+len(key.lead)
		} else {
			var err error
			key, err = r.memberAfter(key)
			if key == nil {
				return err
			}
		}
		if r.out.columns[key.slot].rows() > r.out.rows() {
			return fmt.Errorf("the object has the key %q twice", key.name)
		}
		if r.lastObject[key.family.number] == r.objects {
			key.family.distinct.Store(true)
		}
		r.lastObject[key.family.number] = r.objects
		r.mark(presentBit(key.slot))
		if r.addUsualValue(key.slot) {
			continue
		}
		if err := r.addValue(key.slot); err != nil {
			return err
		}
	}
}

func (r *objectReader) mark(bit int) {
	for len(r.shape) <= bit>>3 {
		r.shape = append(r.shape, 0)
	}
	r.shape[bit>>3] |= 1 << (bit & 7)
}

// addUsualValue is addValue for a finite scalar without escapes, in a column that every row has had so far. It
// reports whether the value is one.
func (r *objectReader) addUsualValue(slot int) bool {
	column, start, end := &r.out.columns[slot], r.at, 0
	if len(column.offsets) != r.out.rows()+1 || start == len(r.data) {
		return false
	}
	switch {
	case r.data[start] == '"':
		start++
		end = plainEnd(r.data, start)
		if end == len(r.data) || r.data[end] != '"' || r.syntax.nullText != nil {
			return false
		}
		r.at = end + 1
		r.mark(quotedBit(slot))
		r.out.traits[slot] |= hasString
	case r.number():
		end = r.at
		r.out.traits[slot] |= hasNumber
	case r.word("null"):
		column.endNull()
		return true
	case r.word("true"), r.word("false"):
		end = r.at
		r.out.traits[slot] |= hasBoolean
	default:
		return false
	}
	column.addShort(r.data[start:end])
	return true
}

// addValue reads the next value into a slot of the current row.
func (r *objectReader) addValue(slot int) (err error) {
	column, kind := &r.out.columns[slot], r.kind()
	column.padTo(r.out.rows())
	if kind == hasString {
		r.mark(quotedBit(slot))
		if len(r.data)-r.at >= large.Bytes {
			column.reserve(stringEnd(r.data, r.at+1) - r.at)
		}
	}
	column.data, err = r.text(column.data, 1)
	if kind == 0 || kind == hasString && r.syntax.nullText != nil && isOneOf(column.open(), r.syntax.nullText) {
		column.discard()
	} else {
		column.end()
		r.out.traits[slot] |= kind
	}
	return err
}

// memberAfter reads up to the value of the member that follows one. It returns nil at the end of the object.
func (r *objectReader) memberAfter(last *member) (*member, error) {
	start := r.at
	if more, err := r.more(last == &r.opening, '}'); !more {
		return nil, err
	}
	name, err := r.name()
	if err != nil {
		return nil, err
	}
	key := r.known[string(name)]
	if key == nil {
		registered, err := r.syntax.register(string(name), [2]int{r.chunk, r.at})
		if err != nil {
			return nil, err
		}
		key = &member{jsonKey: registered}
		r.known[key.name], r.lastObject = key, grown(r.lastObject, key.family.number+1)
		r.fresh = append(r.fresh, registered)
		r.out.grow(key.slot + 1)
	}
	r.peek()
	last.next, last.lead = key, append(last.lead[:0], r.data[start:r.at]...)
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
		folded := strings.ToLower(name)
		if j.families[folded] == nil {
			j.families[folded] = &keyFamily{number: len(j.families)}
		}
		key = &jsonKey{name: name, slot: j.firstSlot + len(j.keys), first: at, family: j.families[folded]}
		j.keys[name] = key
	case slices.Compare(at[:], key.first[:]) < 0:
		key.first = at
	}
	key.users.Add(1)
	return key, nil
}

func (j *jsonSyntax) finish(_ context.Context, file *File) error {
	if j.openArrays.Load() != 0 {
		return errs.Data.Errorf("%s: a JSON array does not end with one ']'; it may be cut short", j.name)
	}
	file.HasShapes = true
	file.JSON, file.Unterminated = true, false // a cut object is never valid
	file.nullText = j.nullText
	j.addColumns(file)
	if len(j.keys) == 0 && len(file.Blocks) > 0 {
		return errs.Data.Errorf("%s has only empty objects", j.name)
	}
	return nil
}

// addColumns adds the keys in the order in which they first appear.
func (j *jsonSyntax) addColumns(file *File) {
	keys := slices.SortedFunc(maps.Values(j.keys), func(a, b *jsonKey) int {
		return slices.Compare(a.first[:], b.first[:])
	})
	slots := map[*keyFamily]int{}
	for _, key := range keys {
		if key.users.Load() == 0 {
			continue
		}
		file.Traits[key.slot] &= firstSpelling - 1
		slot, known := slots[key.family]
		if !known || key.family.distinct.Load() {
			file.Columns, slots[key.family] = append(file.Columns, Column{key.name, key.slot}), key.slot
			continue
		}
		if file.otherCases == nil {
			file.otherCases = map[int][]int{}
		}
		file.otherCases[slot] = append(file.otherCases[slot], key.slot)
		file.Traits[slot] |= file.Traits[key.slot]
	}
}
