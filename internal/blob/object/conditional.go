package object

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// probeName is an empty object that stays, so that later probes take one request. Listings leave it out.
const probeName = reserved.Private + "/conditional-put-probe"

func (s *store) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if err := blob.CheckName(name); err != nil {
		return err
	}
	if err := s.checkConditions(ctx); err != nil {
		return err
	}
	token := rand.Text()
	doubtful, err := s.put(ctx, name, Content{Data: data, IfAbsent: true, Token: token})
	taken := errors.Is(err, fs.ErrExist)
	if taken && doubtful { // perhaps by an earlier attempt, whose reply was lost
		var found Object
		found, err = s.head(ctx, name)
		taken = err == nil && found.Token != token
	}
	if taken {
		return s.fail("create", name, fs.ErrExist)
	}
	if err != nil && doubtful && ctx.Err() == nil {
		// What the last attempt met, such as a refusal, says nothing of the earlier ones, so it is not wrapped.
		err = &Error{Message: err.Error() + " (and an attempt may have taken effect)"}
	}
	return s.fail("create", name, err)
}

// probe finds out whether the server honours conditional puts. One that does not would let a commit replace another.
type probe struct {
	passed atomic.Bool
	runs   singleflight.Group
}

// startProbe joins the probe that is under way, or begins one. It returns nil if none is needed. A failure is not
// remembered, as the store may outlive its cause.
func (s *store) startProbe(ctx context.Context) <-chan singleflight.Result {
	if !s.ProbeConditions || s.probe.passed.Load() {
		return nil
	}
	return s.probe.runs.DoChan("", func() (any, error) { return nil, s.runProbe(context.WithoutCancel(ctx)) })
}

func (s *store) checkConditions(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	outcome := s.startProbe(ctx)
	if outcome == nil {
		return nil
	}
	select {
	case result := <-outcome:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *store) runProbe(ctx context.Context) error {
	for range 2 {
		_, err := s.put(ctx, probeName, Content{Data: strings.NewReader(""), IfAbsent: true})
		if errors.Is(err, fs.ErrExist) {
			s.probe.passed.Store(true)
			return nil
		}
		if err != nil && StatusOf(err) != http.StatusNotImplemented {
			return s.fail("write", "", err)
		}
	}
	_ = s.Delete(ctx, probeName)
	return errs.Unsupported.Errorf("the server of %s does not honour conditional puts (If-None-Match), so one commit "+
		"could replace another; the dataset can be read there, but writing needs a server that does", s.location)
}
