package object

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/blob"
)

// typicalLatency is that of a cloud's store from inside its region.
const typicalLatency = 30 * time.Millisecond

// store is the objects under a prefix of a bucket.
type store struct {
	*Service
	location string
	prefix   string // empty, or ends in a slash
	meters   []*blob.Meter
	uploads  *blob.Background
	probe    *probe
}

// Store returns the store in a folder of the bucket, which is "" for the top. Its location ends in the folder.
func (s *Service) Store(location, folder string) blob.Store {
	return &store{
		Service: s, location: location, prefix: asFolder(folder),
		uploads: blob.NewBackground(2 * uploadsAtOnce), probe: &probe{},
	}
}

func asFolder(name string) string {
	if name == "" {
		return ""
	}
	return strings.TrimSuffix(name, "/") + "/"
}

func (s *store) Location() string       { return s.location }
func (s *store) url(name string) string { return strings.TrimSuffix(s.location+"/"+name, "/") }
func (s *store) key(name string) string { return s.prefix + name }

func (s *store) URLs() []string {
	var urls []string
	for _, top := range s.Service.URLs {
		urls = append(urls, strings.TrimSuffix(top+"/"+s.prefix, "/"))
	}
	return urls
}

func (s *store) Parent() blob.Store {
	if s.prefix == "" {
		return nil
	}
	above, last := path.Split(strings.TrimSuffix(s.prefix, "/"))
	parent := s.Store(strings.TrimSuffix(s.location, "/"+last), above).(*store)
	parent.meters = s.meters
	return parent
}

func (s *store) Traits() blob.Traits {
	return blob.Traits{Latency: typicalLatency, ListsFromName: s.ListsFromName, LateWrites: true, Unlisted: s.Unlisted}
}

// WithMeter implements blob.SelfMetering.
func (s *store) WithMeter(meter *blob.Meter) blob.Store {
	metered := *s
	metered.meters = append(slices.Clip(s.meters), meter)
	return &metered
}

func (s *store) count(requests, read, written int64) {
	for _, meter := range s.meters {
		meter.Requests.Add(requests)
		meter.BytesRead.Add(read)
		meter.BytesWritten.Add(written)
	}
}

// awaitFile checks the name of a file to read, and waits if we have closed it and are uploading it still.
func (s *store) awaitFile(ctx context.Context, name string) error {
	return cmp.Or(ctx.Err(), blob.CheckName(name), s.uploads.WaitFor(ctx, name))
}

func (s *store) Stat(ctx context.Context, name string) (blob.Info, error) {
	if err := s.awaitFile(ctx, name); err != nil {
		return blob.Info{}, err
	}
	found, err := s.head(ctx, name)
	return found.info(name), s.fail("stat", name, err)
}

func (s *store) head(ctx context.Context, name string) (found Object, err error) {
	err = s.retry(ctx, func() error {
		found, err = s.Bucket.Head(ctx, s.key(name))
		return err
	})
	return found, err
}

func (o Object) info(name string) blob.Info {
	// Some servers leave the quotes of an ETag out of listings.
	return blob.Info{Name: name, Size: o.Size, Modified: o.Modified, ETag: strings.Trim(o.ETag, `"`)}
}

func (s *store) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	if err := blob.CheckName(name); err != nil {
		return err
	}
	_, err := s.put(ctx, name, Content{Data: data})
	return s.fail("write", name, err)
}

// put finds the content's size out itself. doubtful says that an attempt that failed may have taken effect.
func (s *store) put(ctx context.Context, name string, content Content) (doubtful bool, err error) {
	content.Size, err = content.Data.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	err = s.retry(ctx, func() error {
		data := &attemptBody{data: content.Data}
		defer data.end()
		if _, err := data.Seek(0, io.SeekStart); err != nil {
			return err
		}
		s.count(0, 0, content.Size)
		this := content
		this.Data = data
		err := s.Bucket.Put(ctx, s.key(name), this)
		if failure, ok := errors.AsType[*Error](err); ok && (failure.Status == 0 || failure.Status >= 500) {
			doubtful = true
		}
		return err
	})
	return doubtful, err
}

// Sync also finds out whether the server can commit, so that a commit is refused before its outcome can be in doubt.
func (s *store) Sync(ctx context.Context) error {
	if err := s.checkConditions(ctx); err != nil {
		return err
	}
	return s.uploads.Wait(ctx)
}

func (s *store) Delete(ctx context.Context, name string) error {
	if err := cmp.Or(ctx.Err(), blob.CheckName(name)); err != nil {
		return err
	}
	s.uploads.Forget(name)
	err := s.retry(ctx, func() error { return s.Bucket.Delete(ctx, s.key(name)) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s.fail("delete", name, err)
	}
	if bucket, ok := s.Bucket.(FolderRemover); ok && bucket.HasFolders() {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			if s.retry(ctx, func() error { return bucket.RemoveFolder(ctx, s.key(folder)) }) != nil {
				break
			}
		}
	}
	return nil
}
