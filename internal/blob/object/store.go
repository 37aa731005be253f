package blob

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"mergeinsert/pkg/errs"
)

// s3Store is the objects under a prefix of a bucket.
type s3Store struct {
	client   *s3Client
	location string
	bucket   string
	prefix   string // empty, or ends in a slash
	meters   []*Meter
	uploads  *Background
	probe    *probe
}

func OpenS3(ctx context.Context, location string) (Store, error) {
	_, rest, _ := strings.Cut(location, "://")
	bucket, prefix, _ := strings.Cut(rest, "/")
	// The URL is not repeated in this error, since it would hold a secret. A secret key may have slashes.
	if strings.ContainsAny(bucket, ":@") {
		return nil, errs.Usage.Errorf("an s3:// URL takes no credentials, host or port; " +
			"set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL")
	}
	if prefix = strings.TrimRight(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	if strings.Trim(bucket, ".") == "" || strings.ContainsFunc(bucket, isNotInBucketName) || (prefix != "" && CheckName(prefix) != nil) {
		return nil, errs.Usage.Errorf("%q is not a URL of the form s3://bucket/prefix", location)
	}
	client, err := sharedClient(ctx)
	if err != nil {
		return nil, err
	}
	return &s3Store{
		client: client, location: strings.TrimRight(location, "/"), bucket: bucket, prefix: prefix,
		uploads: NewBackground(2 * uploadsAtOnce), probe: &probe{},
	}, nil
}

func isNotInBucketName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_", r)
}

func (s *s3Store) Location() string        { return s.location }
func (s *s3Store) url(name string) string  { return strings.TrimSuffix(s.location+"/"+name, "/") }
func (s *s3Store) key(name string) *string { return new(s.prefix + name) }

func (s *s3Store) withMeter(meter *Meter) Store {
	metered := *s
	metered.meters = append(slices.Clip(s.meters), meter)
	return &metered
}

// begin checks a name, and returns the context for the requests about it.
func (s *s3Store) begin(ctx context.Context, name string) (context.Context, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return withMeters(ctx, s.meters...), CheckName(name)
}

// beginRead is begin for a file that we may have closed and be uploading still.
func (s *s3Store) beginRead(ctx context.Context, name string) (context.Context, error) {
	if upload := s.uploads.find(name); upload != nil {
		if err := upload.wait(ctx); err != nil {
			return nil, err
		}
	}
	return s.begin(ctx, name)
}

func (s *s3Store) Stat(ctx context.Context, name string) (Info, error) {
	ctx, err := s.beginRead(ctx, name)
	if err != nil {
		return Info{}, err
	}
	head, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.key(name)})
	if err != nil {
		return Info{}, s.fail(ctx, "stat", name, err)
	}
	return Info{Name: name, Size: aws.ToInt64(head.ContentLength), Modified: aws.ToTime(head.LastModified), ETag: bareETag(head.ETag)}, nil
}

// bareETag drops the quotes, which some servers leave out of listings.
func bareETag(tag *string) string { return strings.Trim(aws.ToString(tag), `"`) }

func (s *s3Store) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	ctx, err := s.begin(ctx, name)
	if err != nil {
		return err
	}
	return s.fail(ctx, "write", name, s.put(ctx, name, data, s3.PutObjectInput{}))
}

// put returns the SDK's error.
func (s *s3Store) put(ctx context.Context, name string, data io.ReadSeeker, input s3.PutObjectInput) error {
	if _, err := data.Seek(0, io.SeekStart); err != nil {
		return err
	}
	input.Bucket, input.Key, input.Body = &s.bucket, s.key(name), data
	_, err := s.client.PutObject(ctx, &input)
	return err
}

// Sync also finds out whether the server can commit, so that a commit is refused before its outcome can be in doubt.
func (s *s3Store) Sync(ctx context.Context) error {
	if err := s.checkConditions(ctx); err != nil {
		return err
	}
	return s.uploads.Wait(ctx)
}

func (s *s3Store) Delete(ctx context.Context, name string) error {
	ctx, err := s.begin(ctx, name)
	if err != nil {
		return err
	}
	s.uploads.Forget(name)
	_, err = s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: s.key(name)})
	if err = s.fail(ctx, "delete", name, err); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *s3Store) List(ctx context.Context, folder string, options ListOptions, visit func(Info) error) error {
	if folder != "" {
		if err := CheckName(folder); err != nil {
			return err
		}
		folder = strings.TrimSuffix(folder, "/") + "/"
	}
	if !options.AnyOrder {
		var files []Info
		options.AnyOrder = true
		if err := s.List(ctx, folder, options, func(file Info) error { files = append(files, file); return nil }); err != nil {
			return err
		}
		slices.SortFunc(files, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
		for _, file := range files {
			if err := visit(file); errors.Is(err, fs.SkipAll) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return nil
	}
	ctx = withMeters(ctx, s.meters...)
	input := &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: s.key(folder)}
	if strings.HasPrefix(options.Prefix, folder) {
		input.Prefix = s.key(options.Prefix)
	}
	if !options.Recursive {
		input.Delimiter = new("/")
	}
	if options.After != "" {
		input.StartAfter = s.key(options.After)
	}
	for {
		page, err := s.client.ListObjectsV2(ctx, input)
		if err != nil {
			return s.fail(ctx, "list", folder, err)
		}
		if err := s.visitPage(page, folder, options, visit); errors.Is(err, fs.SkipAll) {
			return nil
		} else if err != nil || !aws.ToBool(page.IsTruncated) {
			return err
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(input.ContinuationToken) {
			return s.fail(ctx, "list", folder, errors.New("the server cut the listing short, and gave no way to go on"))
		}
		input.ContinuationToken = page.NextContinuationToken
	}
}

func (s *s3Store) visitPage(page *s3.ListObjectsV2Output, folder string, options ListOptions, visit func(Info) error) error {
	var files []Info
	for _, object := range page.Contents {
		name, inside := strings.CutPrefix(aws.ToString(object.Key), s.prefix)
		// Consoles mark a folder with an empty object whose name ends in a slash.
		if inside && options.Admits(folder, name) && !strings.HasSuffix(name, "/") && !strings.HasSuffix("/"+name, "/"+probeName) {
			files = append(files, Info{Name: name, Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified), ETag: bareETag(object.ETag)})
		}
	}
	for _, file := range files {
		if err := visit(file); err != nil {
			return err
		}
	}
	return nil
}

func (s *s3Store) Traits() Traits {
	return Traits{Latency: 30 * time.Millisecond, ListsFromName: true, LateWrites: true}
}

func (s *s3Store) URLs() []string {
	path := strings.TrimSuffix("://"+s.bucket+"/"+s.prefix, "/")
	return []string{"s3a" + path, "s3" + path, "s3n" + path}
}

func (s *s3Store) Parent() Store {
	if s.prefix == "" {
		return nil
	}
	parent, _ := OpenS3(context.Background(), s.location[:strings.LastIndexByte(s.location, '/')])
	return parent
}
