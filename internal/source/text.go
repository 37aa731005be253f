package source

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// textContent is spooled text, whose rows are known by their lines.
type textContent struct {
	*spooledContent
	file *text.File
}

// textReading is how the inputs that have a column as text are read.
type textReading struct {
	text.Reading
	notations map[*input]text.Notation
}

func (s *Source) loadText(ctx context.Context, in *input, stream *bufio.Reader, workers int) error {
	if s.reading.Decoder != nil {
		return s.loadDecoded(ctx, in, stream, workers)
	}
	options, ending := s.options.text, extension(in.name)
	options.Format = text.Format(s.options.format)
	switch named := formatsByExtension[ending]; named {
	case formatCSV, formatTSV, formatJSONL:
		options.Named = text.Format(named)
	default:
		options.Foreign = ending != "" && ending != ".txt"
	}
	if s.reading.Labeller != nil {
		if err := s.askForHeader(in, stream, &options); err != nil {
			return err
		}
	}
	file, err := text.Read(ctx, in.name, stream, options, s.spool, workers)
	if err != nil {
		return err
	}
	if in.stream != nil && file.Unterminated {
		in.doubt = noLineEnd
	}
	return s.describeText(in, file)
}

func (s *Source) describeText(in *input, file *text.File) error {
	fields := make([]field, len(file.Columns))
	for i, column := range file.Columns {
		fields[i] = field{name: column.Name, read: arrow.BinaryTypes.String, slot: column.Slot}
		fields[i].traits = file.Traits[column.Slot]
	}
	file.Columns = nil // the layout has them, once for all files alike
	content := textContent{newSpooledContent(s.spool, in, file.Blocks), file}
	return s.describe(in, content, &layout{fields: fields, open: file.JSON})
}

// shapeField, as the last of the fields of a cursor on JSON, asks for the shape of each row.
const shapeField = -1

func cutShapeField(fields []int) (_ []int, found bool) {
	if last := len(fields) - 1; last >= 0 && fields[last] == shapeField {
		return fields[:last], true
	}
	return fields, false
}

// needsShapes reports whether a field is JSON that goes into a variant, which must know its strings from the rest.
func (in *input) needsShapes(f *field, to arrow.DataType) bool {
	content, isText := in.content.(textContent)
	return isText && content.file.HasShapes && f.isStored() && value.IsVariant(to)
}

func (c textContent) cursor(_ context.Context, part int, fields []int, reuse bool) (batch.Cursor, int64, error) {
	fields, withShapes := cutShapeField(fields)
	slots, types := c.columns(fields)
	if withShapes {
		slots, types = append(slots, text.ShapeSlot), append(types, arrow.Field{Type: arrow.BinaryTypes.String})
	}
	return c.file.Cursor(c.spool, c.blocks[c.starts[part]:c.starts[part+1]], slots, types, reuse), 0, nil
}

func (c textContent) locate(part int, row int64) errs.Location {
	block, row := c.blockOf(part, row)
	return errs.Location{Line: c.file.Lines(c.spool, block)(int(row))}
}

// traitsOf returns the traits that a field of text has in this input alone.
func (in *input) traitsOf(f *field) text.Traits {
	if f.isFolder {
		return folderField(f.slot, in.folders[f.slot]).traits
	}
	return in.content.(textContent).file.Traits[f.slot]
}

// parseText gives the column's type to text from a field of an input. The memory may be nil.
func (c *boundColumn) parseText(in *input, f *field, values *array.String, memory *cast.Memory) (arrow.Array, error) {
	options, notation := c.options, c.text.notations[in]
	options.DecimalMark = cmp.Or(options.DecimalMark, notation.DecimalMark)
	options.DateOrder = cmp.Or(options.DateOrder, notation.DateOrder)
	options.EscapedBytes, options.Memory = notation.EscapedBytes, memory
	return text.Parse(values, in.traitsOf(f), c.dataType, options)
}

// settleText decides how the text in each column is read.
func (r *Rows) settleText(ctx context.Context, binding Binding) error {
	s := &surveyor{rows: r}
	for i := range r.columns {
		column := &r.columns[i]
		question, ok := column.question()
		if !ok {
			continue
		}
		question.Options = column.options
		isTyped := func(from origin) bool { return !from.isText() }
		if question.Wanted == nil && !slices.ContainsFunc(column.origins, isTyped) {
			question.Verbatim = text.PathsBelow(binding.Verbatim, column.name)
			question.Opaque = text.PathsBelow(mapPaths(binding.Destinations), column.name)
		}
		column.text = &textReading{notations: map[*input]text.Notation{}}
		s.columns, s.totals = append(s.columns, i), append(s.totals, text.NewSurvey(question))
	}
	if err := s.run(ctx); err != nil {
		return err
	}
	for i, reading := range text.Conclude(s.totals) {
		column := &r.columns[s.columns[i]]
		column.text.Reading = reading
		at, subject := errs.Location{File: column.origins[0].layout.first.name}, ""
		if example := reading.Example; example.Value != "" {
			at, subject = r.Locate(example.Part, example.Row), fmt.Sprintf("value %q ", example.Value)
		}
		at.Column = column.name
		if binding.isForFilter && reading.Type != nil && reading.Type.ID() == arrow.STRING {
			continue // as text, it can be asked about whatever else is in doubt
		}
		if reading.Refusal != "" {
			column.refusal = at.Wrap(errs.Data.Errorf("%s%s", subject, reading.Refusal))
		} else if reading.Warning != "" {
			r.source.warnOnce(ctx, fmt.Sprintf("%s: %s%s", at, subject, reading.Warning))
		}
	}
	return cmp.Or(
		r.checkSkipped(ctx, "blank", "--blank-rows", func(f *text.File) text.Skipped { return f.BlankRows }),
		r.checkSkipped(ctx, "the same as the header", "--repeated-header",
			func(f *text.File) text.Skipped { return f.RepeatedHeaders }))
}

// checkSkipped deals with lines that were skipped by a guess. Where every column is text, they are as likely rows.
func (r *Rows) checkSkipped(ctx context.Context, what, flag string, of func(*text.File) text.Skipped) error {
	var first errs.Location
	var count int64
	for _, in := range r.source.inputs {
		content, ok := in.content.(textContent)
		if !ok || of(content.file).Count == 0 {
			continue
		}
		at := errs.Location{File: in.name, Line: of(content.file).First}
		if r.isAllText(in) {
			return at.Wrap(errs.Data.Errorf("the line is %s, but may be a row, as every column is text; "+
				"pass %s keep if it is one, or %[2]s skip", what, flag))
		}
		first, count = cmp.Or(first, at), count+of(content.file).Count
	}
	if count > 0 {
		r.source.warnOnce(ctx, fmt.Sprintf("%s: skipped a line that is %s (%d in all); %s skip or keep settles this",
			first, what, count, flag))
	}
	return nil
}

func (r *Rows) isAllText(in *input) bool {
	for column, at := range in.layout.fieldOf {
		if at < 0 || !in.layout.fields[at].isStored() {
			continue
		}
		if found := r.columns[column].text.Type; !text.IsText(found) && found.ID() != arrow.NULL {
			return false
		}
	}
	return true
}

// question describes the text of a column, if any input has it as text.
func (c *boundColumn) question() (q text.Question, ok bool) {
	q.Wanted = c.wanted
	for _, from := range c.origins {
		if from.isText() {
			q.Traits, ok = q.Traits|from.traits, true
		}
	}
	if c.wanted == nil && overridesInference(c.own, q.Traits) {
		q.Wanted = cast.Carrier(c.own)
	}
	return q, ok
}

// overridesInference reports whether text is parsed by this logical type when another file gives it to a column. The
// other types widen without loss to what is inferred.
func overridesInference(logical arrow.DataType, traits text.Traits) bool {
	holds := func(id arrow.Type) bool { return cast.Holds(logical, id) }
	if value.HoldsVariant(logical) {
		return true
	}
	if !arrow.IsNested(logical.ID()) {
		widens := holds(arrow.DATE32) || arrow.IsInteger(logical.ID()) || arrow.IsFloating(logical.ID())
		return !holds(arrow.NULL) && !widens
	}
	neverInferred := []arrow.Type{arrow.MAP, arrow.BINARY, arrow.FIXED_SIZE_BINARY, arrow.DURATION, arrow.DECIMAL128}
	return !holds(arrow.NULL) && (!traits.IsNested() || slices.ContainsFunc(neverInferred, holds))
}

// warnOnce keeps a retry, which binds again, from repeating a warning.
func (s *Source) warnOnce(ctx context.Context, message string) {
	if _, repeated := s.warned.LoadOrStore(message, true); !repeated {
		progress.Warnf(ctx, "%s", message)
	}
}
