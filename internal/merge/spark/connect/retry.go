package connect

import (
	"context"
	"errors"
	"net"
	"time"

	"mergeinsert/internal/base/parallel"
)

// unavailable is gRPC's status of that name, or a broken connection: the server may be back soon, and may or may not
// have received the request.
type unavailable struct{ error }

func (u unavailable) Unwrap() error { return u.error }

func isUnavailable(err error) bool {
	_, found := errors.AsType[unavailable](err)
	return found
}

// neverSent reports whether a request failed for want of a connection, so that no server can have acted on it.
func neverSent(err error) bool {
	failure, found := errors.AsType[*net.OpError](err)
	return found && failure.Op == "dial"
}

// retry repeats a call while its error is a safe one, for as long as the session's patience lasts. A server that has
// never answered is not waited for, since its address is more likely wrong.
func (s *Session) retry(ctx context.Context, safe func(error) bool, call func() error) error {
	const firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	err := call()
	deadline := time.Now().Add(s.patience)
	for pause := firstPause; safe(err) && s.reached.Load() && time.Now().Before(deadline); {
		if parallel.Sleep(ctx, min(pause, time.Until(deadline))) != nil {
			return err
		}
		err, pause = call(), min(2*pause, longestPause)
	}
	return err
}
