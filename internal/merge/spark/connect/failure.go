package connect

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Failure is an error that Spark itself reported, so the statement has ended.
type Failure struct {
	// Messages are those of the error and of its causes, outermost first.
	Messages []string
	id       string
}

func (f *Failure) Error() string { return f.Messages[0] }

func (s *Session) statusOf(response *http.Response) error {
	const ok, unknown, denied, internal, down, unauthenticated = "0", "2", "7", "13", "14", "16"
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, message := get("Grpc-Status"), get("Grpc-Message")
	if unescaped, err := url.PathUnescape(message); err == nil {
		message = unescaped
	}
	message = s.address.redact(message)
	details, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(get("Grpc-Status-Details-Bin"), "="))
	switch {
	case code == ok:
		return nil
	case code == denied, code == unauthenticated:
		return fmt.Errorf("access is denied (%.300q); check the token in --spark-remote or %s",
			message, tokenVariable)
	case code == down, code == "":
		return unavailable{fmt.Errorf("gRPC status %s: %.300q", cmp.Or(code, "missing"), message)}
	case strings.HasPrefix(message, "[INVALID_HANDLE.SESSION_CHANGED]"): // the server checks this first
		return fmt.Errorf("%w; %w", ErrSessionLost, ErrNotRun)
	case strings.HasPrefix(message, "[INVALID_HANDLE.SESSION_"):
		return ErrSessionLost
	case len(details) == 0 || code != internal && code != unknown: // it may come from a proxy, while Spark runs on
		return fmt.Errorf("gRPC status %s: %.300q", code, message)
	}
	failure := &Failure{Messages: []string{message}}
	for _, entry := range find(details, statusDetails, anyValue, infoMetadata) {
		if text(entry, entryKey) == "errorId" {
			failure.id = text(entry, entryValue)
		}
	}
	return failure
}

// addCauses asks for what lies behind an error such as "Task failed while writing rows".
func (s *Session) addCauses(ctx context.Context, failure *Failure) {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	// The error stands without them.
	_ = s.call(ctx, detailsMethod, field(detailsErrorID, failure.id), func(response []byte) error {
		for _, message := range find(response, detailsErrors, errorMessage) {
			failure.Messages = append(failure.Messages, s.address.redact(string(message)))
		}
		return nil
	})
}
