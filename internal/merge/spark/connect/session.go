// Package connect runs SQL on a Spark Connect server. It speaks the few messages that this takes over net/http, since
// linking grpc-go would slow the start of every local merge; docs/spark.md has the figures.
package connect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"

	"mergeinsert/internal/base/parallel"
)

const (
	cleanupTimeout = 5 * time.Second
	// stopTimeout is how long an interrupted statement may take to end.
	stopTimeout = 15 * time.Second
	// A gRPC server hangs up on a client that pings it more often than every five minutes.
	pingAfter = 6 * time.Minute
)

var (
	// ErrStopped comes with the error of a cancelled context, if the statement is known to have ended.
	ErrStopped = errors.New("the job on Spark was stopped")
	// ErrLost is the failure of a connection that has worked.
	ErrLost = errors.New("the connection to Spark failed")
	// ErrSessionLost means that the server no longer has the session's settings and views.
	ErrSessionLost = errors.New("the Spark server has restarted, or has dropped the session")
	// ErrNotRun comes with another error, if the statement is known not to have started.
	ErrNotRun = errors.New("the statement was not run")
)

// Session is a Spark session of our own, so that its settings and views touch nobody else.
type Session struct {
	address   Address
	id        string
	patience  time.Duration
	transport *http.Transport
	// reached is set once the server has answered.
	reached atomic.Bool
	// serverID is the server's own id for the session, once it has given one.
	serverID atomic.Pointer[string]
}

// Open returns a session, which starts with its first statement. It belongs to one goroutine. patience is how long a
// statement waits for a server that is unavailable.
func Open(address Address, patience time.Duration) *Session {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &Session{address: address, id: uuid.NewString(), patience: patience, transport: &http.Transport{
		Protocols: &protocols, DialContext: dial,
		DisableCompression: true, HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: time.Minute},
	}}
}

// DetectsRestarts reports whether a restart of the server gives ErrSessionLost. Before Spark 4 it goes unnoticed.
func (s *Session) DetectsRestarts() bool { return s.serverID.Load() != nil }

// Close ends the session on the server, if that can be done quickly; else the server lets it expire.
func (s *Session) Close(ctx context.Context) {
	s.tell(ctx, releaseMethod, nil)
	s.transport.CloseIdleConnections()
}

// Set applies settings.
func (s *Session) Set(ctx context.Context, settings map[string]string) error {
	var pairs []byte
	for name, value := range settings {
		pairs = append(pairs, field(setPairs, slices.Concat(field(entryKey, name), field(entryValue, value)))...)
	}
	request := field(configOperation, field(operationSet, pairs))
	err := s.retry(ctx, isUnavailable, func() error { return s.call(ctx, configMethod, request, ignore) })
	return s.explain(ctx, err)
}

// Run runs a command that does no harm if it runs twice.
func (s *Session) Run(ctx context.Context, sql string) error {
	err := s.retry(ctx, isUnavailable, func() error { return s.execute(ctx, command(sql), ignore) })
	return s.explain(ctx, err)
}

// RunOnce runs a command that must not run twice. Once a server may have received it, it is not sent again.
func (s *Session) RunOnce(ctx context.Context, sql string) error {
	err := s.retry(ctx, neverSent, func() error { return s.execute(ctx, command(sql), ignore) })
	if neverSent(err) {
		return fmt.Errorf("%w; %w", s.explain(ctx, err), ErrNotRun)
	}
	return s.explain(ctx, err)
}

func command(sql string) []byte {
	return field(planCommand, field(commandSQL, field(sqlCommandText, sql)))
}

// Query returns the few rows of a query whose columns are so many bigints. A null is -1.
func (s *Session) Query(ctx context.Context, sql string, columns int) (rows [][]int64, err error) {
	take := func(response []byte) error {
		for _, data := range find(response, responseArrowBatch, arrowBatchData) {
			more, err := readRows(data, columns)
			if err != nil {
				return err
			}
			rows = append(rows, more...)
		}
		return nil
	}
	err = s.retry(ctx, isUnavailable, func() error {
		rows = nil
		return s.execute(ctx, field(planRoot, field(relationSQL, field(sqlQuery, sql))), take)
	})
	return rows, s.explain(ctx, err)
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
			if len(row) != columns {
				return nil, fmt.Errorf("%w: it does not have the columns that were asked for", errMalformed)
			}
			rows = append(rows, row)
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
	request := slices.Concat(field(executePlan, plan), field(executeClientType, "mergeinsert"))
	err := s.call(running, executeMethod, request, each)
	if _, ended := errors.AsType[*Failure](err); ended && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ctx.Err(), ErrStopped)
	}
	return err
}

// explain completes the error of a call. If the connection broke, it also stops whatever may still be running.
func (s *Session) explain(ctx context.Context, err error) error {
	failure, ended := errors.AsType[*Failure](err)
	switch {
	case err == nil, errors.Is(err, ErrStopped):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrSessionLost):
		return err
	case ended:
		s.addCauses(ctx, failure)
		return failure
	case !s.reached.Load():
		return fmt.Errorf("cannot reach a Spark Connect server at %s: %w; check --spark-remote", s.address.Host, err)
	}
	s.tell(ctx, interruptMethod, enumField(interruptType, interruptAll))
	return fmt.Errorf("%w at %s: %w", ErrLost, s.address.Host, err)
}

// interruptUntilEnd asks again and again, as a request may overtake the statement that it is meant for.
func (s *Session) interruptUntilEnd(running context.Context) {
	const pause = 250 * time.Millisecond
	running, cancel := context.WithTimeout(running, stopTimeout)
	defer cancel()
	for s.reached.Load() && running.Err() == nil {
		// Only the statement's own answer counts.
		_ = s.call(running, interruptMethod, enumField(interruptType, interruptAll), ignore)
		_ = parallel.Sleep(running, pause)
	}
}

func ignore([]byte) error { return nil }

// tell makes a call whose failure would change nothing for us, even after ctx is cancelled.
func (s *Session) tell(ctx context.Context, m method, request []byte) {
	if s.reached.Load() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = s.call(ctx, m, request, ignore)
	}
}
