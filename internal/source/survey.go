package source

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/format/text"
)

// surveyParts is how many parts are surveyed side by side before their findings are joined.
const surveyParts = 32

// surveyor looks at the text of a source. Types are found from all files, and the notation of each from it alone.
type surveyor struct {
	rows *Rows
	// columns are those that have text. totals has their surveys of the files that are settled, and current those of
	// the file after these, which may be nil.
	columns         []int
	totals, current []*text.Survey
}

func (s *surveyor) run(ctx context.Context) error {
	if len(s.columns) == 0 {
		return nil
	}
	var totalRows int64
	for _, rows := range s.rows.rows {
		totalRows += rows
	}
	progress.From(ctx).Phase("finding types", totalRows)
	parts, width := s.rows.parts, len(s.columns)
	s.current = make([]*text.Survey, width)
	for first := 0; first < len(parts); first += surveyParts {
		found := make([]*text.Survey, min(surveyParts, len(parts)-first)*width)
		err := parallel.Each(ctx, s.rows.source.pool.Workers(), len(found), func(ctx context.Context, _, i int) error {
			part, column := first+i/width, i%width
			if column == 0 {
				progress.From(ctx).Advance(s.rows.rows[part])
			}
			if known := s.current[column]; known != nil && known.Done() && parts[part].input == parts[first].input {
				return nil
			}
			var err error
			found[i], err = s.surveyPart(ctx, part, column)
			return err
		})
		if err != nil {
			return err
		}
		part := first
		for surveys := range slices.Chunk(found, width) {
			s.add(surveys)
			if part+1 == len(parts) || parts[part+1].input != parts[part].input {
				s.settle(parts[part].input)
			}
			part++
		}
	}
	return nil
}

// add takes the surveys of the next part of the current file.
func (s *surveyor) add(surveys []*text.Survey) {
	for i, survey := range surveys {
		if s.current[i] == nil {
			s.current[i] = survey
		} else if survey != nil {
			s.current[i].Merge(survey)
		}
	}
}

// settle ends the current file.
func (s *surveyor) settle(in *input) {
	for i, notation := range text.Settle(s.current) {
		if notation != (text.Notation{}) {
			s.rows.columns[s.columns[i]].text.notations[in] = notation
		}
		if s.current[i] != nil {
			s.totals[i].Merge(s.current[i])
		}
	}
	clear(s.current)
}

// surveyPart returns nil if the part has nothing to add.
func (s *surveyor) surveyPart(ctx context.Context, part, column int) (*text.Survey, error) {
	p := s.rows.parts[part]
	at := p.layout.fieldIndex(s.columns[column])
	if at < 0 || !p.layout.fields[at].isText() {
		return nil, nil
	}
	field := &p.layout.fields[at]
	survey := s.totals[column].ForFile(p.traitsOf(field))
	if survey == nil {
		return nil, nil
	}
	if field.isFolder {
		survey.Add(p.folderValue(field), part, 0)
		return survey, nil
	}
	rows, _, err := p.cursor(ctx, []int{at}, true)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for row := int64(0); !survey.Done() && ctx.Err() == nil; {
		values, err := rows.Next(math.MaxInt32)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		survey.Add(values.Column(0).(*array.String), part, row)
		row += values.NumRows()
	}
	return survey, ctx.Err()
}
