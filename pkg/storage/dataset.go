// Package storage reads and maintains datasets: Delta Lake and Iceberg tables on local disk or in a cloud's store.
//
// [Open] gives a [Dataset], whose methods are the commands of the same names. To create a dataset or to change its
// rows, pass it to [mergeinsert/pkg/exec.Merge]. Every error has a kind; see package [mergeinsert/pkg/errs].
package storage

import (
	"context"
	"maps"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Dataset is a place where a table is, or will be. Each of its methods reads the log afresh and has a pool of its
// own, so it is safe for concurrent use and needs no closing.
type Dataset struct {
	handle
	place *table.Place
}

type handle = table.Handle

// Options are the choices for the work on a dataset.
type Options struct {
	Limits memlimit.Limits
	// Observer, if set, hears of progress and warnings.
	Observer Observer
	// Connections say how to reach the dataset, and the sources of merges into it. A URL that none applies to is
	// reached with the settings of the environment.
	Connections []Connection
	// Catalog keeps the dataset, and the sources of merges into it, that are named as iceberg://NAMESPACE.TABLE. It is
	// the URL of an Iceberg REST catalog, or a name in .pyiceberg.yaml. The default is $MERGEINSERT_CATALOG, or else
	// pyiceberg's.
	Catalog string
	// Warehouse is the one that the catalog is asked for.
	Warehouse string
	// CatalogProperty has properties under Iceberg's own names, such as scope, token or credential. They win over
	// those of .pyiceberg.yaml and the environment.
	CatalogProperty map[string]string
}

// Observer is told what a command is doing. Its methods are called concurrently, and must be quick.
type Observer interface {
	// Phase starts a step of total rows, or of an unknown number if total is 0.
	Phase(name string, total int64)
	// Advance reports more rows done in the current step.
	Advance(rows int64)
	// Warn reports a trouble that does not fail the command.
	Warn(message string)
}

// Open returns the dataset at a local path, at the URL of a folder in S3, Azure or Google Cloud Storage, or of the name
// iceberg://NAMESPACE.TABLE in a catalog. It need not exist yet.
func Open(ctx context.Context, location string, options Options) (_ *Dataset, err error) {
	defer audience.WordError(ctx, &err)
	if _, err := memlimit.NewPool(options.Limits); err != nil {
		return nil, err
	}
	opener, err := newOpener(options.Connections)
	if err != nil {
		return nil, err
	}
	catalog := &formats.Catalog{Name: options.Catalog, Properties: map[string]string{}}
	maps.Copy(catalog.Properties, options.CatalogProperty)
	if options.Warehouse != "" {
		catalog.Properties["warehouse"] = options.Warehouse
	}
	opener.Catalog = catalog.Open
	store, err := opener.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	if store.Traits().Unlisted {
		return nil, errs.Usage.Errorf("%s is on a web server, where a dataset cannot be; for a bucket, "+
			"give its s3://, az:// or gs:// URL", store.Location())
	}
	place := &table.Place{Store: store, Opener: opener, Limits: options.Limits, Observer: options.Observer}
	return &Dataset{place.Handle(), place}, nil
}

// Location returns where the dataset is.
func (d *Dataset) Location() string { return d.place.Store.Location() }
