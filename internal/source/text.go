package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// surveyWave is how many parts are surveyed before their findings are joined.
const surveyWave = 32

// textContent is spooled text, whose rows are known by their lines.
type textContent struct {
	*spooledContent
	file *text.File
}

func (s *Source) loadText(ctx context.Context, in *input, stream *bufio.Reader, workers int) error {
	options, ending := s.options.text, extension(in.name)
	options.Format = text.Format(s.options.format)
	switch named := formatsByExtension[ending]; named {
	case formatCSV, formatTSV, formatJSONL:
		options.Named = text.Format(named)
	default:
		options.Foreign = ending != "" && ending != ".txt"
	}
	file, err := text.Read(ctx, in.name, stream, options, s.spool, workers)
	if err != nil {
		return err
	}
	fields := make([]field, len(file.Columns))
	for i, column := range file.Columns {
		fields[i] = field{name: column.Name, read: arrow.BinaryTypes.String, slot: column.Slot, traits: column.Traits}
	}
	file.Columns = nil // the layout has them, once for all files alike
	return s.describe(in, textContent{newSpooledContent(s.spool, in, file.Blocks), file}, &layout{fields: fields, open: file.JSON})
}

func (c textContent) locate(part int, row int64) errs.Location {
	block := c.starts[part]
	for ; row >= int64(c.blocks[block].Rows); block++ {
		row -= int64(c.blocks[block].Rows)
	}
	return errs.Location{Line: c.file.Line(c.spool, block, int(row))}
}

// textSurvey is the survey of the text of one column of the source.
type textSurvey struct {
	column   int
	question text.Question
	*text.Survey
}

// settleText decides how the text in each column is read.
func (r *Rows) settleText(ctx context.Context, verbatim [][]string) error {
	var surveys []textSurvey
	var plain []*text.Survey
	for i := range r.columns {
		if question, ok := r.columns[i].question(); ok {
			question.Options = r.columns[i].options
			if question.Wanted == nil && !slices.ContainsFunc(r.columns[i].origins, func(from origin) bool { return !from.isText() }) {
				question.Verbatim = text.PathsBelow(verbatim, r.columns[i].name)
			}
			plain = append(plain, text.NewSurvey(question))
			surveys = append(surveys, textSurvey{i, question, plain[len(plain)-1]})
		}
	}
	if err := r.survey(ctx, surveys); err != nil {
		return err
	}
	for i, reading := range text.Settle(plain) {
		column := &r.columns[surveys[i].column]
		column.text = &reading
		at, subject := errs.Location{File: column.origins[0].layout.first.name}, ""
		if example := reading.Example; example.Value != "" {
			at, subject = r.Locate(example.Part, example.Row), fmt.Sprintf("value %q ", example.Value)
		}
		at.Column = column.name
		if reading.Refusal != "" {
			column.refusal = at.Wrap(errs.Data.Errorf("%s%s", subject, reading.Refusal))
		} else if reading.Warning != "" {
			r.source.warnOnce(ctx, fmt.Sprintf("%s: %s%s", at, subject, reading.Warning))
		}
	}
	return nil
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
	if !arrow.IsNested(logical.ID()) {
		return !holds(arrow.NULL) && !holds(arrow.DATE32) && !arrow.IsInteger(logical.ID()) && !arrow.IsFloating(logical.ID())
	}
	neverInferred := []arrow.Type{arrow.MAP, arrow.BINARY, arrow.FIXED_SIZE_BINARY, arrow.DURATION, arrow.DECIMAL128}
	return !holds(arrow.NULL) && (traits&text.HasNested == 0 || slices.ContainsFunc(neverInferred, holds))
}

func (r *Rows) survey(ctx context.Context, surveys []textSurvey) error {
	for first := 0; first < len(r.parts); first += surveyWave {
		if surveys = slices.DeleteFunc(slices.Clone(surveys), textSurvey.Done); len(surveys) == 0 {
			break
		}
		if first == 0 {
			progress.From(ctx).Phase("finding types", r.totalRows())
		}
		found := make([]*text.Survey, min(surveyWave, len(r.parts)-first)*len(surveys))
		err := parallel.Each(ctx, r.source.pool.Workers(), len(found), func(ctx context.Context, _, i int) error {
			part, survey := first+i/len(surveys), surveys[i%len(surveys)]
			if i%len(surveys) == 0 {
				progress.From(ctx).Advance(r.rows[part])
			}
			found[i] = text.NewSurvey(survey.question)
			return r.surveyPart(ctx, part, survey.column, found[i])
		})
		if err != nil {
			return err
		}
		for i, later := range found {
			surveys[i%len(surveys)].Merge(later)
		}
	}
	return nil
}

func (r *Rows) totalRows() (total int64) {
	for _, rows := range r.rows {
		total += rows
	}
	return total
}

func (r *Rows) surveyPart(ctx context.Context, part, column int, survey *text.Survey) error {
	p := r.parts[part]
	at := p.layout.fieldIndex(column)
	if at < 0 || !p.layout.fields[at].isText() {
		return nil
	}
	if field := &p.layout.fields[at]; field.isFolder {
		survey.Add(p.folderValue(field), part, 0)
		return nil
	}
	rows, _, err := p.content.cursor(ctx, p.index, []int{at}, true)
	if err != nil {
		return err
	}
	defer rows.Close()
	for row := int64(0); !survey.Done() && ctx.Err() == nil; {
		values, err := rows.Next(math.MaxInt32)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		survey.Add(values.Column(0).(*array.String), part, row)
		row += values.NumRows()
	}
	return ctx.Err()
}

// warnOnce keeps a retry, which binds again, from repeating a warning.
func (s *Source) warnOnce(ctx context.Context, message string) {
	if _, repeated := s.warned.LoadOrStore(message, true); !repeated {
		progress.Warnf(ctx, "%s", message)
	}
}
