// Package connect runs SQL on a Spark Connect server. It speaks the few messages that this takes over net/http, since
// gRPC and Spark's generated code would add to the start-up time and memory of every local merge.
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
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"
)

const (
	cleanupTimeout = 5 * time.Second
	// stopTimeout is how long an interrupted statement may take to end.
	stopTimeout = 15 * time.Second
	// A gRPC server hangs up on a client that pings it more often than every five minutes.
	pingAfter = 6 * time.Minute
)

// ErrStopped comes with the error of a cancelled context, if the statement is known to have ended.
var ErrStopped = errors.New("the job on Spark was stopped")

// ErrLost is the failure of a connection that has worked.
var ErrLost = errors.New("the connection to Spark failed")

// Session is a Spark session of our own, so that its settings and views touch nobody else.
type Session struct {
	address   Address
	id        string
	transport *http.Transport
	// reached is set once the server has answered.
	reached atomic.Bool
}

// Open returns a session, which starts with its first statement. It belongs to one goroutine.
func Open(address Address) *Session {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &Session{address: address, id: uuid.NewString(), transport: &http.Transport{
		Protocols: &protocols, DialContext: dial,
		DisableCompression: true, HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: time.Minute},
	}}
}

// Close ends the session on the server, if that can be done quickly; else the server lets it expire.
func (s *Session) Close(ctx context.Context) {
	s.tell(ctx, "ReleaseSession", nil)
	s.transport.CloseIdleConnections()
}

// Set applies settings.
func (s *Session) Set(ctx context.Context, settings map[string]string) error {
	var pairs []byte
	for name, value := range settings {
		pairs = append(pairs, field(setPairs, slices.Concat(field(entryKey, name), field(entryValue, value)))...)
	}
	return s.explain(ctx, s.call(ctx, "Config", field(configOperation, field(operationSet, pairs)), ignore))
}

// Run runs a command.
func (s *Session) Run(ctx context.Context, sql string) error {
	return s.execute(ctx, field(planCommand, field(commandSQL, field(sqlCommandText, sql))), ignore)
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
		return nil, fmt.Errorf("%w: %s", errMalformed, err.Error())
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
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ctx.Err(), ErrStopped)
	}
	// The call outlives ctx, since only its answer tells that an interrupted statement can no longer commit.
	running, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() {
		s.interruptUntilEnd(running)
		hangUp()
	})()
	err := s.call(running, "ExecutePlan", slices.Concat(field(executePlan, plan), field(executeClientType, "mergeinsert")), each)
	if _, ended := errors.AsType[*Failure](err); ended && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ctx.Err(), ErrStopped)
	}
	return s.explain(ctx, err)
}

// explain completes the error of a call. If the connection broke, it also stops whatever may still be running.
func (s *Session) explain(ctx context.Context, err error) error {
	failure, ended := errors.AsType[*Failure](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case ended:
		s.addCauses(ctx, failure)
		return failure
	case !s.reached.Load():
		return fmt.Errorf("cannot reach a Spark Connect server at %s: %w; check --spark-remote", s.address.Host, err)
	}
	s.tell(ctx, "Interrupt", enumField(interruptType, interruptAll))
	return fmt.Errorf("%w at %s: %w", ErrLost, s.address.Host, err)
}

// interruptUntilEnd asks again and again, as a request may overtake the statement that it is meant for.
func (s *Session) interruptUntilEnd(running context.Context) {
	const pause = 250 * time.Millisecond
	running, cancel := context.WithTimeout(running, stopTimeout)
	defer cancel()
	for s.reached.Load() && running.Err() == nil {
		_ = s.call(running, "Interrupt", enumField(interruptType, interruptAll), ignore) // the statement's own answer counts
		select {
		case <-running.Done():
		case <-time.After(pause):
		}
	}
}

func ignore([]byte) error { return nil }

// tell makes a call whose failure would change nothing for us, even after ctx is cancelled.
func (s *Session) tell(ctx context.Context, method string, request []byte) {
	if s.reached.Load() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = s.call(ctx, method, request, ignore)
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
	s.reached.Store(true)
	for {
		message, err := readFrame(response.Body)
		if errors.Is(err, io.EOF) {
			return s.statusOf(response)
		}
		if err == nil {
			err = each(message)
		}
		if err != nil {
			return err
		}
	}
}
