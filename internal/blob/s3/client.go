package blob

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"mergeinsert/pkg/errs"
)

const (
	defaultRegion   = "us-east-1"
	defaultAttempts = 8
	idleConnections = 64
	// replyTimeout bounds the wait for the start of a reply, and requestTimeout all of one attempt.
	replyTimeout, requestTimeout = time.Minute, 10 * time.Minute
)

// s3Client is the SDK's client, with what is needed to keep secrets out of its errors.
type s3Client struct {
	*s3.Client
	secrets *secrets
}

// lastClient lets the stores of a process share credentials and connections while the settings stay the same.
var lastClient struct {
	sync.Mutex
	settings string
	client   *s3Client
}

func sharedClient(ctx context.Context) (*s3Client, error) {
	variables := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "AWS_") })
	settings := strings.Join(variables, "\x00")
	lastClient.Lock()
	defer lastClient.Unlock()
	if lastClient.client == nil || lastClient.settings != settings {
		client, err := newClient(ctx)
		if err != nil {
			return nil, err
		}
		lastClient.settings, lastClient.client = settings, client
	}
	return lastClient.client, nil
}

func newClient(ctx context.Context) (*s3Client, error) {
	known := &secrets{}
	known.add(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"))
	settings, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, errs.Usage.Errorf("the AWS settings cannot be used: %s", known.hide(err.Error()))
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, defaultRegion)
		o.UsePathStyle = o.BaseEndpoint != nil
		o.Credentials = watchedCredentials{o.Credentials, known}
		o.HTTPClient = meteredHTTP{tuned(o.HTTPClient)}
		o.Retryer = newRetryer(cmp.Or(o.RetryMaxAttempts, defaultAttempts))
		// Many servers lack the newer checksums, and waiting for "100 Continue" costs a round trip.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
	})
	return &s3Client{client, known}, nil
}

// tuned keeps what the settings gave the client, such as a CA bundle.
func tuned(client s3.HTTPClient) s3.HTTPClient {
	buildable, ok := client.(*awshttp.BuildableClient)
	if !ok {
		buildable = awshttp.NewBuildableClient()
	}
	return buildable.WithTimeout(requestTimeout).WithTransportOptions(func(transport *http.Transport) {
		transport.MaxIdleConnsPerHost = idleConnections
		transport.ResponseHeaderTimeout = replyTimeout
	})
}

func newRetryer(attempts int) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = attempts
		o.RateLimiter = ratelimit.None // with many requests in flight, one burst of throttling would empty its bucket
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(isRetryable)}, o.Retryables...)
	})
}

func isRetryable(err error) aws.Ternary {
	if _, ok := errors.AsType[credentialsError](err); ok {
		return aws.FalseTernary // the providers do their own retries
	}
	// 409 answers a conditional put that overlaps another; the next attempt learns who won.
	if status := statusOf(err); status == http.StatusConflict || status == http.StatusTooManyRequests {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// backoff starts at some tens of milliseconds. The default attempts wait about five seconds in all.
func backoff(attempt int) time.Duration {
	limit := 25 * time.Millisecond << min(attempt, 8)
	return limit/2 + rand.N(limit/2)
}

type metersKey struct{}

func withMeters(ctx context.Context, more ...*Meter) context.Context {
	meters, _ := ctx.Value(metersKey{}).([]*Meter)
	return context.WithValue(ctx, metersKey{}, slices.Concat(meters, more))
}

// meteredHTTP counts each attempt in the meters of its context.
type meteredHTTP struct{ s3.HTTPClient }

func (c meteredHTTP) Do(request *http.Request) (*http.Response, error) {
	meters, _ := request.Context().Value(metersKey{}).([]*Meter)
	for _, meter := range meters {
		meter.Requests.Add(1)
		meter.BytesWritten.Add(max(request.ContentLength, 0))
	}
	response, err := c.HTTPClient.Do(request)
	if err == nil {
		response.Body = meteredBody{response.Body, meters}
	}
	return response, err
}

type meteredBody struct {
	io.ReadCloser
	meters []*Meter
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	for _, meter := range b.meters {
		meter.BytesRead.Add(int64(n))
	}
	return n, err
}
