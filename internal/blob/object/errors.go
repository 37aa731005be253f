package object

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Error is the failure of a request. It stands in for the errors of HTTP clients, which hold the signed request.
type Error struct {
	Message string
	// Status is that of the reply, or 0 if there was none.
	Status int
	// Kind is the error of package fs that it amounts to, or nil.
	Kind error
	// Temporary says that another attempt may succeed, and RetryAfter how long the server asked us to wait first.
	Temporary  bool
	RetryAfter time.Duration
	// Expired says that fresh credentials may be accepted.
	Expired bool
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Kind }

// Refusal returns the error that a reply means by the rules of HTTP. The code and message are the service's own.
func Refusal(reply *http.Response, code, message string) *Error {
	status := reply.StatusCode
	words := strings.TrimSuffix(cmp.Or(code, http.StatusText(status))+": "+message, ": ")
	e := &Error{Status: status, Message: fmt.Sprintf("the server answered %d %s", status, words)}
	switch status {
	case http.StatusNotFound:
		e.Kind, e.Message = fs.ErrNotExist, "no such object"
	case http.StatusPreconditionFailed:
		e.Kind = fs.ErrExist
	case http.StatusUnauthorized, http.StatusForbidden:
		e.Kind, e.Expired = fs.ErrPermission, status == http.StatusUnauthorized
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16)
		e.Temporary, e.RetryAfter = true, time.Duration(seconds)*time.Second
	}
	return e
}

// NoAnswer returns the error for a request that got no reply. check names the settings that may be to blame.
func NoAnswer(err error, check string) *Error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, whose query may be a signature
	}
	lookup, _ := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return &Error{
		Message:   fmt.Sprintf("no answer from the server: %v; check %s and the network", err, check),
		Temporary: !untrusted && (lookup == nil || !lookup.IsNotFound),
	}
}

// BrokeOff returns the error for a reply whose body could not be read.
func BrokeOff(err error) *Error {
	return &Error{Message: fmt.Sprintf("the reply broke off or is malformed: %v", err), Temporary: true}
}

// StatusOf returns the status of the reply that an error came from, or 0.
func StatusOf(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Status
	}
	return 0
}

// fail names the file in an error.
func (s *store) fail(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: s.url(name), Err: err}
}
