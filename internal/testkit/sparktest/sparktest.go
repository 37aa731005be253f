// Package sparktest is a Spark Connect server on loopback, whose answers a test decides.
package sparktest

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/protobuf/encoding/protowire"
)

// Call is a request, and the means to answer it. One that gets no answer succeeds.
type Call struct {
	http.ResponseWriter
	Request *http.Request
	// Method is such as ExecutePlan, which alone has SQL.
	Method, SQL string
	// Body is the request as it was encoded.
	Body []byte
	// serverID is the server's id for the session, if the call is to state one.
	serverID string
}

// Server records its calls.
type Server struct {
	// URL is sc://HOST:PORT.
	URL   string
	mu    sync.Mutex
	calls []Call
	// starts counts the runs of a server that tells of its restarts, and is zero for one that does not.
	starts int
}

// Start serves until the test ends, as Spark 4 does. Calls may be answered concurrently.
func Start(t testing.TB, answer func(Call)) *Server { return start(t, &Server{starts: 1}, answer) }

// StartSpark3 starts a server that has no ids of its own for sessions.
func StartSpark3(t testing.TB, answer func(Call)) *Server { return start(t, &Server{}, answer) }

func start(t testing.TB, s *Server, answer func(Call)) *Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := s.receive(w, r)
		w.Header().Set("Content-Type", "application/grpc")
		call.Status("0", "")
		if call.serverID != "" && (call.Method == "Config" || call.Method == "ExecutePlan") {
			if observed := string(get(call.Body, 8)); observed != "" && observed != call.serverID {
				call.Fail("[INVALID_HANDLE.SESSION_CHANGED] The handle is invalid.")
				return
			}
		}
		answer(call)
		if call.serverID != "" && call.Method == "Config" {
			call.send(wrap([]byte(call.serverID), 4))
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	s.URL = "sc://" + server.Listener.Addr().String()
	return s
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) Call {
	const frameHeader = 5
	call := Call{ResponseWriter: w, Request: r, Method: path.Base(r.URL.Path)}
	if body, err := io.ReadAll(r.Body); err == nil && len(body) >= frameHeader {
		call.Body = body[frameHeader:]
	}
	if call.Method == "ExecutePlan" { // a command, or a query
		call.SQL = string(get(call.Body, 3, 2, 5, 1)) + string(get(call.Body, 3, 1, 10, 1))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.starts > 0 {
		call.serverID = fmt.Sprint("run ", s.starts)
	}
	s.calls = append(s.calls, call)
	return call
}

// Restart makes the server refuse the requests that name an earlier session of its own.
func (s *Server) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starts++
}

// Calls returns those so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Status ends the call as a proxy might.
func (c Call) Status(code, message string) {
	c.Header().Set(http.TrailerPrefix+"Grpc-Status", code)
	c.Header().Set(http.TrailerPrefix+"Grpc-Message", url.PathEscape(message))
}

// Fail ends the call with an error of Spark's.
func (c Call) Fail(message string) {
	c.Status("13", message)
	details := wrap(slices.Concat(wrap([]byte("errorId"), 1), wrap([]byte("7"), 2)), 3, 2, 3)
	c.Header().Set(http.TrailerPrefix+"Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(details))
}

// InSession answers a statement with the server's id for the session in which it ran.
func (c Call) InSession(id string) { c.send(wrap([]byte(id), 15)) }

// Cause answers FetchErrorDetails.
func (c Call) Cause(message string) { c.send(wrap([]byte(message), 2, 2)) }

// Rows answers a query.
func (c Call) Rows(rows arrow.RecordBatch) {
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(rows.Schema())).Write(rows); err != nil {
		c.Fail(err.Error())
	}
	c.send(wrap(stream.Bytes(), 2, 2))
}

func (c Call) send(message []byte) {
	header := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	_, _ = c.Write(append(header, message...)) // the client reports it
}

// wrap puts content at a path of protobuf field numbers, and get takes it out.
func wrap(content []byte, path ...protowire.Number) []byte {
	for _, number := range slices.Backward(path) {
		content = protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	return content
}

func get(message []byte, path ...protowire.Number) []byte {
	for len(path) > 0 && len(message) > 0 {
		number, _, tag := protowire.ConsumeTag(message)
		content, length := protowire.ConsumeBytes(message[tag:])
		message = message[tag+length:]
		if number == path[0] {
			message, path = content, path[1:]
		}
	}
	return message
}
