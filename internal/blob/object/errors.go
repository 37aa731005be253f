package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// secrets is the credentials that a client has used. A server may repeat them in an error.
type secrets struct {
	mu     sync.Mutex
	values []string
}

func (s *secrets) add(values ...string) {
	const shortest = 4 // hiding less would only garble the message
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if len(value) >= shortest && !slices.Contains(s.values, value) {
			s.values = append(s.values, value, url.QueryEscape(value))
		}
	}
}

// hide returns text on one line, without credentials, signatures or the user and password of a URL.
func (s *secrets) hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range slices.SortedFunc(slices.Values(s.values), func(a, b string) int { return len(b) - len(a) }) {
		text = strings.ReplaceAll(text, value, "***")
	}
	return strings.Join(strings.Fields(secretPattern().ReplaceAllString(text, "$1$3***$2")), " ")
}

var secretPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(://)\S*(@)|(Signature=)\w+`)
})

// watchedCredentials notes the secrets that pass through it, and marks the errors of getting them.
type watchedCredentials struct {
	provider aws.CredentialsProvider
	secrets  *secrets
}

type credentialsError struct{ error }

func (w watchedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := w.provider.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		err = errors.New("credential_process failed") // its own error quotes what the process printed
	}
	if err != nil {
		return credentials, credentialsError{err}
	}
	w.secrets.add(credentials.AccessKeyID, credentials.SecretAccessKey, credentials.SessionToken)
	return credentials, nil
}

// s3Error stands in for an error of the SDK, which holds the signed request.
type s3Error struct {
	message string
	// is is the error of package fs that it amounts to, or nil.
	is error
}

func (e *s3Error) Error() string        { return e.message }
func (e *s3Error) Is(target error) bool { return target == e.is }

func statusOf(err error) int {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return failure.HTTPStatusCode()
	}
	return 0
}

// fail turns an error of the SDK into one line that names the object.
func (s *s3Store) fail(ctx context.Context, operation, name string, err error) error {
	if err == nil {
		return nil
	}
	cause := ctx.Err()
	if cause == nil {
		message, is := s.describe(err)
		cause = &s3Error{s.client.secrets.hide(message), is}
	}
	return &fs.PathError{Op: operation, Path: s.url(name), Err: cause}
}

func (s *s3Store) describe(err error) (message string, is error) {
	if cause, ok := errors.AsType[credentialsError](err); ok {
		return fmt.Sprintf("no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%v)", cause), fs.ErrPermission
	}
	if cause, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Sprintf("no answer from the server: %v; check AWS_ENDPOINT_URL, AWS_REGION and the network", cause.Err), nil
	}
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	refusal, refused := errors.AsType[smithy.APIError](err)
	if !answered || !refused {
		return err.Error(), nil
	}
	message = fmt.Sprintf("the server answered %d %s: %.300s", reply.HTTPStatusCode(), refusal.ErrorCode(), refusal.ErrorMessage())
	switch region := reply.Response.Header.Get("X-Amz-Bucket-Region"); {
	case region != "" && region != s.client.Options().Region:
		return fmt.Sprintf("the bucket is in another region; set AWS_REGION=%.40s", region), nil
	case refusal.ErrorCode() == "NoSuchBucket":
		return fmt.Sprintf("there is no bucket %q", s.bucket), nil
	case reply.HTTPStatusCode() == http.StatusNotFound && refusal.ErrorCode() != "NoSuchUpload":
		return "no such object", fs.ErrNotExist
	case reply.HTTPStatusCode() == http.StatusForbidden:
		return message + "; check the AWS credentials and what they may do", fs.ErrPermission
	}
	return message, nil
}
