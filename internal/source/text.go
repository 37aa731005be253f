package source

import (
	"context"
	"io"

	"mergeinsert/pkg/errs"
)

func (s *Source) loadText(_ context.Context, in *input, _ io.Reader, _ int) error {
	return errs.Data.Errorf("%s (%s) is not Parquet or Arrow", in.name, extension(in.name))
}
