package render

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// UploadFile writes all the rows to a file of a store, which appears, or replaces another, only when it is whole.
func UploadFile(
	ctx context.Context, store blob.Store, name string, rows array.RecordReader, options Options,
) (count int64, err error) {
	options.arrowFile = path.Ext(name) != ".arrows"
	err = upload(ctx, store, name, func(out io.Writer) error {
		count, err = Write(out, rows, options)
		return err
	})
	return count, err
}

// UploadFolder writes all the rows to numbered files in an empty store. A store cannot rename, so each file appears
// when it is whole, and a failure deletes those before it.
func UploadFolder(ctx context.Context, store blob.Store, rows array.RecordReader, options Options) (int64, error) {
	options.arrowFile = true
	err := store.List(ctx, "", blob.ListOptions{Recursive: true, AnyOrder: true}, func(blob.Info) error {
		return errs.Usage.Errorf("-o %s/ is not empty; an export needs a missing or empty directory", store.Location())
	})
	if err != nil {
		return 0, err
	}
	var begun []string
	count, err := writeParts(rows, options, func(name string, write func(io.Writer) error) error {
		begun = append(begun, name)
		return upload(ctx, store, name, write)
	})
	if err == nil {
		return count, nil
	}
	for i, name := range begun {
		if store.Delete(context.WithoutCancel(ctx), name) != nil && i < len(begun)-1 {
			return 0, fmt.Errorf("%w; the files in %s/ are only a part of the rows, and could not be deleted",
				err, store.Location())
		}
	}
	return 0, err
}

func upload(ctx context.Context, store blob.Store, name string, write func(io.Writer) error) error {
	file, err := store.CreateVolatile(ctx, name)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := write(file); err != nil {
		return err
	}
	return file.Close()
}
