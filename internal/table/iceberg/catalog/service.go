package catalog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

// Service is a session with a REST catalog. It is safe for concurrent use.
type Service struct {
	// given is the user's URL, and url the one that the server's configuration may have put in its place.
	given, url string
	// users are the user's properties, and properties those with the server's defaults and overrides.
	users, properties Properties
	client            *http.Client
	attempts          int
	secrets           object.Secrets

	// keychain holds the bearer token, if there is one.
	keychain *object.Keychain
	basic    string
	sigV4    *sigV4
}

// statusTokenExpired is the REST specification's own.
const statusTokenExpired = 419

// Connect logs in to a catalog and reads its configuration.
func Connect(ctx context.Context, p Properties) (*Service, error) {
	base := baseURL(p["uri"])
	if parsed, err := url.Parse(base); err == nil && parsed.User != nil {
		return nil, errs.Usage.Errorf("the URL of a catalog takes no login; put that in %s or %s",
			tokenVariable, credentialVariable)
	}
	if err := object.CheckEndpoint("the URL of a REST catalog", base); err != nil {
		return nil, err
	}
	transport, err := newTransport(p)
	attempts, attemptsErr := object.Config{}.Attempts()
	if err := cmp.Or(err, attemptsErr); err != nil {
		return nil, err
	}
	s := &Service{given: base, url: base, users: p, properties: p, client: object.NewClient(transport)}
	s.attempts = attempts
	s.noteSecrets(p)
	if err := s.setUpLogin(ctx, p); err != nil {
		return nil, err
	}
	if err := s.configure(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func baseURL(uri string) string { return strings.TrimSuffix(strings.TrimRight(uri, "/"), "/v1") }

func (s *Service) configure(ctx context.Context) error {
	var config struct{ Defaults, Overrides Properties }
	get := call{method: http.MethodGet, path: "config"}
	if warehouse := s.users["warehouse"]; warehouse != "" {
		get.path += "?warehouse=" + escapeSegment(warehouse)
	}
	err := s.call(ctx, get, &config)
	if status := object.StatusOf(err); status == http.StatusNotFound || status == http.StatusBadRequest {
		return errs.Usage.Errorf("%w; check --warehouse, and that --catalog is the URL of an Iceberg REST catalog, "+
			"up to its /v1", err)
	} else if err != nil {
		return err
	}
	s.properties = overlay(config.Defaults, s.users, config.Overrides)
	s.noteSecrets(s.properties)
	// A server behind a proxy may not know that it is reached with TLS, which a token must not lose.
	moved := baseURL(s.properties["uri"])
	isAsSafe := strings.HasPrefix(moved, "https:") || strings.HasPrefix(s.given, "http:")
	if parsed, err := url.Parse(moved); err == nil && parsed.User == nil && isAsSafe &&
		object.CheckEndpoint("uri", moved) == nil {
		s.url = moved
	}
	return nil
}

// noteSecrets keeps the values of some properties out of every message.
func (s *Service) noteSecrets(p Properties) {
	for key, value := range p {
		for _, word := range []string{"token", "secret", "password", "credential", "key", "authorization"} {
			if strings.Contains(strings.ToLower(key), word) && !strings.HasSuffix(key, "_url") {
				s.secrets.Add(value)
			}
		}
	}
}

func newTransport(p Properties) (*http.Transport, error) {
	transport := object.NewTransport()
	if p.first("ssl.cabundle", "ssl.client.cert") == "" {
		return transport, nil
	}
	config := &tls.Config{}
	transport.TLSClientConfig = config
	if bundle := p["ssl.cabundle"]; bundle != "" {
		pem, err := os.ReadFile(bundle)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errs.Usage.Errorf("ssl.cabundle names %s, which is not a file of certificates", bundle)
		}
	}
	if file := p["ssl.client.cert"]; file != "" {
		certificate, err := tls.LoadX509KeyPair(file, cmp.Or(p["ssl.client.key"], file))
		if err != nil { // whose path may be the text of a key, given by mistake
			return nil, errs.Usage.Errorf("ssl.client.cert and ssl.client.key must name a certificate and its key")
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return transport, nil
}

func headersOf(p Properties) http.Header {
	header := http.Header{}
	for key, value := range p {
		if name, ok := strings.CutPrefix(key, "header."); ok {
			header.Set(name, value)
		}
	}
	return header
}

// call is a request to the catalog.
type call struct {
	method string
	// path follows /v1/, and is escaped.
	path string
	body any
	// tableToken, if set, is tried before the session's login.
	tableToken string
	// changes marks a request that is not repeated if the server may have acted on it.
	changes bool
}

// inDoubt is the failure of a request that the server may have acted on, or may yet.
type inDoubt struct{ error }

func isInDoubt(err error) bool {
	_, ok := errors.AsType[inDoubt](err)
	return ok
}

// refusal is a failed request.
type refusal struct {
	failure *object.Error
	// isUnsent says that no connection was made.
	isUnsent bool
}

func (r *refusal) Error() string { return r.failure.Message }
func (r *refusal) Unwrap() error { return r.failure }

// call makes a request and decodes its reply. It renews a login that has expired, and retries where that is safe.
func (s *Service) call(ctx context.Context, c call, reply any) (err error) {
	var body []byte
	if c.body != nil {
		body, err = json.Marshal(c.body)
		if err != nil {
			return err
		}
	}
	send := func() error { return s.send(ctx, c, body, reply) }
	err = s.retry(ctx, send)
	if isExpired(err) && c.tableToken != "" {
		c.tableToken = ""
		err = s.retry(ctx, send)
	}
	if isExpired(err) && s.keychain.Renew(ctx) {
		err = s.retry(ctx, send)
	}
	if errors.Is(err, fs.ErrPermission) && object.StatusOf(err) != 0 {
		err = fmt.Errorf("%w; %s", err, s.loginAdvice(ctx))
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("the catalog at %s: %w", s.url, err)
	}
	return err
}

func isExpired(err error) bool {
	status := object.StatusOf(err)
	return status == http.StatusUnauthorized || status == statusTokenExpired
}

func (s *Service) retry(ctx context.Context, send func() error) error {
	for attempt := 1; ; attempt++ {
		err := send()
		failure, ok := errors.AsType[*object.Error](err)
		if !ok {
			return err
		}
		if !failure.WaitToRetry(ctx, attempt, s.attempts) {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

func (s *Service) send(ctx context.Context, c call, body []byte, reply any) error {
	header := headersOf(overlay(Properties{"header.Content-Type": "application/json"}, s.properties))
	if header.Get("X-Iceberg-Access-Delegation") == "" {
		header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	}
	request, err := newRequest(ctx, c.method, s.url+"/v1/"+c.path, header, body)
	if err != nil {
		return err
	}
	if err := s.authorize(request, body, c.tableToken); err != nil {
		return err
	}
	for name, values := range request.Header {
		if strings.ContainsAny(name+strings.Join(values, ""), "\r\n\x00") {
			return errs.Usage.Errorf("the header %q, or the token in it, has a line break", name)
		}
	}
	err = s.exchange(request, reply)
	if refused, ok := errors.AsType[*refusal](err); ok && c.changes && !refused.isUnsent {
		if status := refused.failure.Status; status == 0 || status == http.StatusRequestTimeout || status >= 500 &&
			status != http.StatusNotImplemented {
			return inDoubt{errors.New(err.Error())}
		}
	}
	return err
}

func newRequest(ctx context.Context, method, url string, header http.Header, body []byte) (*http.Request, error) {
	request := object.Request{Method: method, URL: url, Header: header, Size: int64(len(body))}
	request.Body = bytes.NewReader(body)
	return request.Build(ctx)
}

// exchange sends a request once. Its error is a *refusal, without secrets.
func (s *Service) exchange(request *http.Request, into any) error {
	refused := &refusal{}
	switch reply, err := s.client.Do(request); {
	case err != nil:
		network, _ := errors.AsType[*net.OpError](err)
		refused.failure = object.NoAnswer(err, "--catalog")
		refused.isUnsent = network != nil && network.Op == "dial"
	case reply.StatusCode >= http.StatusMultipleChoices:
		refused = refusalOf(reply)
	default:
		defer func() { _ = reply.Body.Close() }() // it was only read
		data, err := io.ReadAll(io.LimitReader(reply.Body, mostMetadataBytes))
		if err == nil && json.Unmarshal(data, into) == nil {
			return nil
		}
		refused.failure = &object.Error{Message: "the reply is not that of an Iceberg REST catalog; check --catalog"}
		if err != nil {
			refused.failure = object.BrokeOff(err)
		}
	}
	refused.failure.Message = s.secrets.Hide(refused.failure.Message)
	return refused
}

// refusalOf reads an error as a catalog, an OAuth2 server or AWS words it.
func refusalOf(reply *http.Response) *refusal {
	var body struct {
		Error       json.RawMessage
		Description string `json:"error_description"`
		Message     string
	}
	var detail struct{ Type, Message string }
	_ = json.Unmarshal(object.ReadStart(reply), &body) // a proxy's error is not JSON
	if json.Unmarshal(body.Error, &detail) != nil {
		_ = json.Unmarshal(body.Error, &detail.Type)
	}
	message := cmp.Or(detail.Message, body.Description, body.Message, reply.Header.Get("Location"))
	failure := object.Refusal(reply, detail.Type, message)
	if reply.StatusCode == http.StatusNotFound { // which is about no file here
		failure.Kind = nil
		failure.Message = strings.TrimSuffix("the server answered 404 Not Found: "+message, ": ")
	}
	return &refusal{failure: failure}
}
