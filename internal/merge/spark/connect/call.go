package connect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// call makes one gRPC call, and passes each message of its answer to each.
func (s *Session) call(ctx context.Context, m method, fields []byte, each func(response []byte) error) error {
	request, err := s.newRequest(ctx, m, fields)
	if err != nil {
		return err
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return unavailable{err}
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests, status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		s.reached.Store(true) // a gateway is there, and gRPC takes these for UNAVAILABLE
		return unavailable{fmt.Errorf("HTTP status %d", status)}
	case status != http.StatusOK, !strings.HasPrefix(response.Header.Get("Content-Type"), "application/grpc"):
		return fmt.Errorf("%w: HTTP status %d", errMalformed, status)
	}
	s.reached.Store(true)
	for {
		message, err := readFrame(response.Body)
		switch {
		case errors.Is(err, errMalformed):
			return err
		case errors.Is(err, io.EOF):
			return s.statusOf(response)
		case err != nil:
			return unavailable{err}
		}
		if err := s.observe(text(message, m.serverSession)); err != nil {
			return err
		}
		if err := each(message); err != nil {
			return err
		}
	}
}

func (s *Session) newRequest(ctx context.Context, m method, fields []byte) (*http.Request, error) {
	endpoint := url.URL{Scheme: "http", Host: s.address.Host, Path: "/spark.connect.SparkConnectService/" + m.name}
	if s.address.useTLS {
		endpoint.Scheme = "https"
	}
	message := slices.Concat(field(requestSession, s.id), field(requestUser, field(userID, s.address.user)), fields)
	if id := s.serverID.Load(); id != nil && m.observedSession != 0 {
		message = append(message, field(m.observedSession, *id)...)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(frame(message)))
	if err != nil {
		return nil, err
	}
	request.Header = s.address.header.Clone()
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("TE", "trailers")
	return request, nil
}

// observe keeps the server's own id for the session, and fails if that changes. A server that has restarted makes a
// blank session under our id without a word, unless the request names the one that it expects.
func (s *Session) observe(id string) error {
	if id == "" || s.serverID.CompareAndSwap(nil, &id) || *s.serverID.Load() == id {
		return nil
	}
	return ErrSessionLost
}
