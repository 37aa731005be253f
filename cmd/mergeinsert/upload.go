package main

import (
	"context"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/format/render"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// uploadTarget is where -o sends rows when it is a URL.
type uploadTarget struct {
	// url has no secret in it.
	url    string
	folder blob.Store
	// name is that of the file in the folder, or empty for numbered files.
	name string
}

func openUploadTarget(ctx context.Context, j job, url string) (*uploadTarget, error) {
	dataset := table.PlaceOf(j.dataset)
	opener, plain, err := dataset.Opener.As(stores.Output).For(ctx, url)
	if err != nil {
		return nil, err
	}
	store, err := opener.Open(ctx, plain)
	switch {
	case err != nil:
		return nil, err
	case store.Traits().Unlisted:
		return nil, errs.Usage.Errorf("-o %s is on a web server, which can only be read; for a bucket, "+
			"give its s3://, az:// or gs:// URL", plain)
	case strings.HasPrefix(store.URLs()[0]+"/", dataset.Store.URLs()[0]+"/"):
		return nil, errs.Usage.Errorf("-o %s is inside the dataset; write the export somewhere else", plain)
	case strings.HasSuffix(plain, "/") || store.Parent() == nil:
		return &uploadTarget{url: strings.TrimSuffix(plain, "/") + "/", folder: store}, nil
	}
	return &uploadTarget{url: plain, folder: store.Parent(), name: path.Base(plain)}, nil
}

func (t *uploadTarget) write(ctx context.Context, rows array.RecordReader, how render.Options) (int64, error) {
	if t.name == "" {
		return render.UploadFolder(ctx, t.folder, rows, how)
	}
	return render.UploadFile(ctx, t.folder, t.name, rows, how)
}
