// Package connect runs SQL on a Spark Connect server. It speaks the few messages that this takes over net/http, since
// gRPC and Spark's generated code would add to the start-up time and memory of every local merge.
package connect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"
)

const (
	dialTimeout    = 10 * time.Second
	cleanupTimeout = 5 * time.Second
	// A gRPC server hangs up on a client that pings it more often than every five minutes.
	pingAfter = 6 * time.Minute
)

// Session is a Spark session of our own, so that its settings and views touch nobody else.
type Session struct {
	address   Address
	id        string
	transport *http.Transport
	// reached is set once the server has answered.
	reached bool
}

// Open returns a session, which starts with its first statement. It belongs to one goroutine.
func Open(address Address) *Session {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &Session{address: address, id: uuid.NewString(), transport: &http.Transport{
		Protocols: &protocols, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
		DisableCompression: true, HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: time.Minute},
	}}
}

// Close ends the session on the server, if that can be done quickly; else the server lets it expire.
func (s *Session) Close(ctx context.Context) {
	s.tell(ctx, "ReleaseSession", nil)
	s.transport.CloseIdleConnections()
}

// Run runs a command.
func (s *Session) Run(ctx context.Context, sql string) error {
	return s.execute(ctx, field(planCommand, field(commandSQL, field(sqlCommandText, sql))), func([]byte) error { return nil })
}

// Query returns the few rows of a query whose columns are so many bigints. A null is -1.
func (s *Session) Query(ctx context.Context, sql string, columns int) (rows [][]int64, err error) {
	err = s.execute(ctx, field(planRoot, field(relationSQL, field(sqlQuery, sql))), func(response []byte) error {
		for _, data := range find(response, responseArrowBatch, arrowBatchData) {
			more, err := readRows(data, columns)
			if rows = append(rows, more...); err != nil {
				return err
			}
		}
		return nil
	})
	return rows, err
}

func readRows(data []byte, columns int) (rows [][]int64, err error) {
	reader, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%w: %v", errMalformed, err)
	}
	defer reader.Release()
	for reader.Next() {
		for r := range int(reader.RecordBatch().NumRows()) {
			var row []int64
			for _, column := range reader.RecordBatch().Columns() {
				if numbers, ok := column.(*array.Int64); ok && numbers.IsNull(r) {
					row = append(row, -1)
				} else if ok {
					row = append(row, numbers.Value(r))
				}
			}
			if rows = append(rows, row); len(row) != columns {
				return nil, fmt.Errorf("%w: it does not have the columns that were asked for", errMalformed)
			}
		}
	}
	return rows, reader.Err()
}

func (s *Session) execute(ctx context.Context, plan []byte, each func(response []byte) error) error {
	err := s.call(ctx, "ExecutePlan", slices.Concat(field(executePlan, plan), field(executeClientType, "mergeinsert")), each)
	if failure, ok := errors.AsType[*Failure](err); ok {
		s.addCauses(ctx, failure)
		return failure
	}
	if err == nil {
		return nil
	}
	s.tell(ctx, "Interrupt", enumField(interruptType, interruptAll))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !s.reached {
		return fmt.Errorf("cannot reach a Spark Connect server at %s: %w; check --spark-remote", s.address.Host, err)
	}
	return fmt.Errorf("the connection to Spark at %s failed: %w", s.address.Host, err)
}

// tell makes a call whose failure would change nothing for us, even after ctx is cancelled.
func (s *Session) tell(ctx context.Context, method string, request []byte) {
	if s.reached {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = s.call(ctx, method, request, func([]byte) error { return nil })
	}
}

func (s *Session) call(ctx context.Context, method string, fields []byte, each func(response []byte) error) error {
	endpoint := url.URL{Scheme: "http", Host: s.address.Host, Path: "/spark.connect.SparkConnectService/" + method}
	if s.address.useTLS {
		endpoint.Scheme = "https"
	}
	message := slices.Concat(field(requestSession, s.id), field(requestUser, field(userID, s.address.user)), fields)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(frame(message)))
	if err != nil {
		return err
	}
	request.Header = s.address.header.Clone()
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("TE", "trailers")
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "application/grpc") {
		return fmt.Errorf("%w: HTTP status %d", errMalformed, response.StatusCode)
	}
	s.reached = true
	for {
		message, err := readFrame(response.Body)
		if errors.Is(err, io.EOF) {
			return statusOf(response)
		}
		if err == nil {
			err = each(message)
		}
		if err != nil {
			return err
		}
	}
}

// Failure is an error that Spark itself reported, so the statement has ended.
type Failure struct {
	// Messages are those of the error and of its causes, outermost first.
	Messages []string
	id       string
}

func (f *Failure) Error() string { return f.Messages[0] }

func statusOf(response *http.Response) error {
	const ok, unknown, internal = "0", "2", "13"
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, message := get("Grpc-Status"), get("Grpc-Message")
	if unescaped, err := url.PathUnescape(message); err == nil {
		message = unescaped
	}
	details, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(get("Grpc-Status-Details-Bin"), "="))
	switch {
	case code == ok:
		return nil
	case len(details) == 0 || code != internal && code != unknown: // it may come from a proxy, while Spark runs on
		return fmt.Errorf("gRPC status %s: %.300q", cmp.Or(code, "missing"), message)
	}
	failure := &Failure{Messages: []string{message}}
	for _, entry := range find(details, statusDetails, anyValue, infoMetadata) {
		if string(slices.Concat(find(entry, entryKey)...)) == "errorId" {
			failure.id = string(slices.Concat(find(entry, entryValue)...))
		}
	}
	return failure
}

// addCauses asks for what lies behind an error such as "Task failed while writing rows".
func (s *Session) addCauses(ctx context.Context, failure *Failure) {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	_ = s.call(ctx, "FetchErrorDetails", field(detailsErrorID, failure.id), func(response []byte) error { // the error stands without
		for _, message := range find(response, detailsErrors, errorMessage) {
			failure.Messages = append(failure.Messages, string(message))
		}
		return nil
	})
}
