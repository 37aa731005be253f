package object

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

// slowLink moves a byte of each body after every pause.
type slowLink struct {
	ctx   context.Context
	pause time.Duration
	left  int
}

func (l slowLink) RoundTrip(request *http.Request) (*http.Response, error) {
	l.ctx = request.Context()
	for _, err := request.Body.Read(make([]byte, 1)); err == nil; _, err = request.Body.Read(make([]byte, 1)) {
		if err := l.wait(); err != nil {
			return nil, err
		}
	}
	return &http.Response{Body: io.NopCloser(&l)}, nil
}

func (l *slowLink) wait() error {
	select {
	case <-time.After(l.pause):
		return nil
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

func (l *slowLink) Read([]byte) (int, error) {
	if l.left == 0 {
		return 0, io.EOF
	}
	l.left--
	return 1, l.wait()
}

func TestOnlyAStallTimesOut(t *testing.T) {
	for _, c := range []struct {
		pause          time.Duration
		sent, received int
		want           error
	}{
		{stallTimeout / 2, 100, 100, nil},
		{2 * stallTimeout, 1, 0, errStalled},
		{2 * stallTimeout, 0, 1, errStalled},
	} {
		synctest.Test(t, func(t *testing.T) {
			body := bytes.NewReader(make([]byte, c.sent))
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/", body)
			reply, err := stallGuard{slowLink{pause: c.pause, left: c.received}}.RoundTrip(request)
			if err == nil {
				time.Sleep(time.Hour) // a consumer that is slow
				_, err = io.Copy(io.Discard, reply.Body)
				err = errors.Join(err, reply.Body.Close())
			}
			if !errors.Is(err, c.want) {
				t.Errorf("%+v: %v", c, err)
			}
		})
	}
}
