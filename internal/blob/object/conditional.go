package blob

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/pkg/errs"
)

const (
	// probeName is an empty object that stays, so that later probes take one request. Listings leave it out.
	probeName = reserved.Private + "/conditional-put-probe"
	// tokenField is the metadata by which a put knows its own object.
	tokenField = "mergeinsert-put"
)

func (s *s3Store) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if err := s.checkConditions(ctx); err != nil {
		return err
	}
	ctx, err := s.begin(ctx, name)
	if err != nil {
		return err
	}
	var attempts Meter
	token := rand.Text()
	err = s.put(withMeters(ctx, &attempts), name, data, s3.PutObjectInput{IfNoneMatch: new("*"), Metadata: map[string]string{tokenField: token}})
	repeated, taken := attempts.Requests.Load() > 1, statusOf(err) == http.StatusPreconditionFailed
	if repeated && taken { // perhaps by an earlier attempt, whose reply was lost
		var head *s3.HeadObjectOutput
		head, err = s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.key(name)})
		taken = err == nil && head.Metadata[tokenField] != token
	}
	if taken {
		return &fs.PathError{Op: "create", Path: s.url(name), Err: fs.ErrExist}
	}
	if err = s.fail(ctx, "create", name, err); err != nil && repeated && ctx.Err() == nil {
		// What the last attempt met, such as a refusal, says nothing of the earlier ones.
		return &s3Error{message: fmt.Sprintf("%v (after %d attempts)", err, attempts.Requests.Load())}
	}
	return err
}

// probe finds out once whether the server honours If-None-Match. One that does not would let a commit replace another.
type probe struct {
	mu  sync.Mutex
	job *job
}

// startProbe begins the probe, unless it is under way or has given an answer.
func (s *s3Store) startProbe(ctx context.Context) *job {
	s.probe.mu.Lock()
	defer s.probe.mu.Unlock()
	if s.probe.job != nil {
		return s.probe.job
	}
	started := &job{done: make(chan struct{})}
	s.probe.job = started
	go func() {
		defer close(started.done)
		started.err = s.runProbe(withMeters(context.WithoutCancel(ctx), s.meters...))
		if started.err != nil && errs.KindOf(started.err) != errs.Unsupported {
			s.probe.mu.Lock()
			defer s.probe.mu.Unlock()
			s.probe.job = nil
		}
	}()
	return started
}

func (s *s3Store) checkConditions(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.startProbe(ctx).wait(ctx)
}

func (s *s3Store) runProbe(ctx context.Context) error {
	for range 2 {
		err := s.put(ctx, probeName, strings.NewReader(""), s3.PutObjectInput{IfNoneMatch: new("*")})
		if statusOf(err) == http.StatusPreconditionFailed {
			return nil
		}
		if err != nil && statusOf(err) != http.StatusNotImplemented {
			return s.fail(ctx, "write", "", err)
		}
	}
	_, _ = s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: s.key(probeName)})
	return errs.Unsupported.Errorf("the server of %s does not honour conditional puts (If-None-Match), so one commit could "+
		"replace another; the dataset can be read there, but writing needs a server that does", s.location)
}
