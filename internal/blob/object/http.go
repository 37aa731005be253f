package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"mergeinsert/internal/blob"
)

const (
	// stallTimeout is how long a request may go without progress. One that makes progress may take any time.
	stallTimeout = time.Minute
	// The system's buffers hide the progress of an upload's last bytes, which get the time that they need on a link
	// of slowestRate bytes a second.
	bufferedBytes, slowestRate = 4 << 20, 64 << 10
	idleConnections            = 64
)

// NewTransport returns a transport with the process's proxy and certificates.
func NewTransport() *http.Transport {
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		return standard.Clone()
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment}
}

// NewClient returns a client that keeps many connections, gives up only on stalls, and follows no redirects. It
// takes the transport over.
func NewClient(transport *http.Transport) *http.Client {
	transport.MaxIdleConnsPerHost = idleConnections
	transport.DisableCompression = true
	// HTTP/2 would put all requests on one connection, which is slower than many.
	transport.Protocols, transport.TLSNextProto = new(http.Protocols), nil
	transport.Protocols.SetHTTP1(true)
	if transport.TLSClientConfig != nil {
		transport.TLSClientConfig.NextProtos = nil
	}
	return &http.Client{
		Transport:     stallGuard{transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// NewMetadataClient returns a client for the service that tells a cloud's machine its identity. That is reached
// without a proxy, and at once if it is there at all.
func NewMetadataClient() *http.Client {
	const connectTimeout = time.Second
	transport := NewTransport()
	dial := transport.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		return dial(ctx, network, address)
	}
	return NewClient(transport)
}

var errStalled = errors.New("nothing was sent or received for a minute")

// stallGuard cancels a request that makes no progress.
type stallGuard struct{ transport http.RoundTripper }

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	patience := stallTimeout + time.Duration(min(request.ContentLength, bufferedBytes)/slowestRate)*time.Second
	sending := time.AfterFunc(patience, func() { cancel(errStalled) })
	var answered atomic.Bool
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = sentBody{request.Body, func() {
			if !answered.Load() {
				sending.Reset(patience)
			}
		}}
	}
	reply, err := g.transport.RoundTrip(request)
	answered.Store(true)
	sending.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	reply.Body = &receivedBody{ReadCloser: reply.Body, ctx: ctx, cancel: cancel}
	return reply, nil
}

type sentBody struct {
	io.ReadCloser
	progress func()
}

func (b sentBody) Read(p []byte) (int, error) {
	b.progress()
	return b.ReadCloser.Read(p)
}

// receivedBody counts only the time inside Read, since a slow consumer is no stall.
type receivedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func (b *receivedBody) Read(p []byte) (int, error) {
	defer time.AfterFunc(stallTimeout, func() { b.cancel(errStalled) }).Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *receivedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// Request is an HTTP request to a service that we speak to without an SDK.
type Request struct {
	Method, URL string
	Header      http.Header
	Body        io.Reader
	Size        int64
}

// Build returns the request, ready to be signed.
func (r Request) Build(ctx context.Context) (*http.Request, error) {
	if r.Size == 0 {
		r.Body = http.NoBody
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, r.Body)
	if err != nil {
		return nil, &Error{Message: "the URL is malformed"} // whose own error would repeat it
	}
	request.ContentLength = r.Size
	request.Header.Set("User-Agent", "mergeinsert")
	maps.Copy(request.Header, r.Header)
	return request, nil
}

// Discard closes a reply whose body is not needed, so that its connection can serve again.
func Discard(reply *http.Response) { _ = ReadStart(reply) }

// ReadStart closes a reply and returns the start of its body, which is enough for an error.
func ReadStart(reply *http.Response) []byte {
	defer func() { _ = reply.Body.Close() }()
	start, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10))
	return start
}

// Decode reads a reply into a value with json.Unmarshal or xml.Unmarshal, and closes it.
func Decode(reply *http.Response, unmarshal func([]byte, any) error, into any) error {
	const longestReply = 32 << 20
	defer func() { _ = reply.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(reply.Body, longestReply))
	if err == nil {
		err = unmarshal(data, into)
	}
	if err != nil {
		return BrokeOff(err)
	}
	return nil
}

// RangeHeader returns the headers that ask for a range, or for all if it is empty.
func RangeHeader(span blob.Range) http.Header {
	if span.Length == 0 {
		return http.Header{}
	}
	return http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", span.Offset, span.End()-1)}}
}

// BodyOf returns the body of the reply to a GET.
func BodyOf(reply *http.Response) Body {
	body := Body{ReadCloser: reply.Body, Size: reply.ContentLength, ETag: reply.Header.Get("ETag")}
	if span := reply.Header.Get("Content-Range"); span != "" {
		var last int64
		if _, err := fmt.Sscanf(span, "bytes %d-%d/%d", &body.Start, &last, &body.Size); err != nil {
			body.Size = blob.UnknownSize
		}
	}
	return body
}
