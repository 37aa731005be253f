// Package stores finds the store that a path or URL names. No other package knows the schemes.
package stores

import (
	"context"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/pkg/errs"
)

// Opener opens stores. The zero value takes its settings from the environment.
type Opener struct {
	// Meter, if set, counts the traffic of the stores.
	Meter *blob.Meter
}

// Metered returns an opener whose stores count their traffic in a meter.
func (o Opener) Metered(meter *blob.Meter) Opener {
	o.Meter = meter
	return o
}

// Open returns the store rooted at a path or URL, which need not exist yet.
func (o Opener) Open(ctx context.Context, location string) (blob.Store, error) {
	store, err := o.open(ctx, LocalPath(location))
	if err != nil {
		return nil, err
	}
	return blob.Metered(store, o.Meter), nil
}

func (o Opener) open(ctx context.Context, location string) (blob.Store, error) {
	const advice = "give a directory or an s3://bucket/prefix URL"
	switch scheme := schemeOf(location); {
	case location == "":
		return nil, errs.Usage.Errorf("the location is empty; %s", advice)
	case scheme == "":
		return local.Open(location)
	case scheme == "s3", scheme == "s3a":
		return blob.OpenS3(ctx, location)
	case scheme == "file":
		return nil, errs.Usage.Errorf("%s names another host; a local file URL has three slashes, "+
			"as in file:///data/orders", location)
	default:
		return nil, errs.Usage.Errorf("%s:// locations are not supported; %s", scheme, advice)
	}
}
