package object

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"sync"
	"time"

	"mergeinsert/internal/base/parallel"
)

const (
	defaultAttempts = 8
	// longestPause bounds what a server may ask for.
	longestPause = 10 * time.Second
)

// retry makes a request until it succeeds, fails for good or runs out of attempts. Every request goes through here,
// so this is also where they are counted, and where their errors lose their secrets.
func (s *store) retry(ctx context.Context, request func() error) error {
	renewed := false
	for attempt := 1; ; attempt++ {
		credentials, err := s.Keychain.Get(ctx)
		if err != nil {
			return err
		}
		s.count(1, 0, 0)
		err = request()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok {
			return err
		}
		if !renewed && s.Keychain.renewAfter(ctx, failure, credentials) {
			renewed = true
			continue
		}
		if !failure.WaitToRetry(ctx, attempt, s.Attempts) {
			return cmp.Or(ctx.Err(), s.Keychain.explain(failure))
		}
	}
}

// WaitToRetry pauses after a failed attempt, if another is worth making. A limit of 0 is the default.
func (e *Error) WaitToRetry(ctx context.Context, attempt, limit int) bool {
	return e.Temporary && attempt < cmp.Or(limit, defaultAttempts) &&
		parallel.Sleep(ctx, max(backoff(attempt), min(e.RetryAfter, longestPause))) == nil
}

// backoff starts at some tens of milliseconds. The default attempts wait about five seconds in all.
func backoff(attempt int) time.Duration {
	limit := 25 * time.Millisecond << min(attempt, 8)
	return limit/2 + rand.N(limit/2)
}

// attemptBody is the data of one attempt. An HTTP client may go on reading a body after the reply has come, and
// must then not disturb the next attempt.
type attemptBody struct {
	mu   sync.Mutex
	data io.ReadSeeker // nil once the attempt is over
}

func (b *attemptBody) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = nil
}

func (b *attemptBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data == nil {
		return 0, io.EOF
	}
	return b.data.Read(p)
}

func (b *attemptBody) Seek(offset int64, whence int) (int64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data == nil {
		return 0, fs.ErrClosed
	}
	return b.data.Seek(offset, whence)
}
