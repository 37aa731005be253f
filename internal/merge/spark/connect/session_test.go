package connect

import (
	"context"
	"errors"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/sparktest"
	"mergeinsert/pkg/errs"
)

func open(t *testing.T, url string) *Session {
	t.Helper()
	address, err := ParseAddress(url)
	if err != nil {
		t.Fatal(err)
	}
	session := Open(address, 0)
	t.Cleanup(func() { session.Close(t.Context()) })
	return session
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]Address{
		"sc://spark":                             {Host: "spark:15002"},
		"sc://spark:1/;use_ssl=true":             {Host: "spark:1", useTLS: true},
		"sc://spark:1/;token=x;use_ssl=false":    {Host: "spark:1", useTLS: true},
		"sc://[::1]:1/;token=x":                  {Host: "[::1]:1"},
		"sc://localhost:1/;token=x;use_ssl=true": {Host: "localhost:1", useTLS: true},
	} {
		if got, err := ParseAddress(text); err != nil || got.Host != want.Host || got.useTLS != want.useTLS {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"secret", "http://h/;token=secret", "sc://me:secret@h", "sc://h/token=secret",
		"sc://h?token=secret", "sc://h:70000/;token=secret", "sc://:1",
		"sc://h/;secret", "sc://h/;token=secret%0a", "sc://h/;token=secret%", "sc://h/;use_ssl=secret",
	} {
		_, err := ParseAddress(text)
		if err == nil || errs.KindOf(err) != errs.Usage || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTheEnvironmentSuppliesAMissingToken(t *testing.T) {
	t.Setenv(tokenVariable, "secret\n")
	server := sparktest.Start(t, func(c sparktest.Call) { c.Status("16", c.Request.Header.Get("Authorization")) })
	for suffix, want := range map[string]string{"": "Bearer secret", "/;token=given": "Bearer given"} {
		first := len(server.Calls())
		err := open(t, server.URL+suffix).Run(t.Context(), "SET")
		got := server.Calls()[first].Request.Header.Get("Authorization")
		if got != want || err == nil || strings.Contains(err.Error(), want) {
			t.Errorf("sent %q, and got %v", got, err)
		}
	}
	t.Setenv(tokenVariable, "secret\nmore")
	if _, err := ParseAddress(server.URL); errs.KindOf(err) != errs.Usage || strings.Contains(err.Error(), "secret") {
		t.Error(err)
	}
}

func TestOnlyWhatIsSafeIsSentAgain(t *testing.T) {
	for name, fail := range map[string]func(sparktest.Call){
		"UNAVAILABLE": func(c sparktest.Call) { c.Status("14", "no upstream") },
		"gateway":     func(c sparktest.Call) { c.WriteHeader(http.StatusServiceUnavailable) },
		"hang-up":     func(sparktest.Call) { panic(http.ErrAbortHandler) },
	} {
		var seen sync.Map
		server := sparktest.Start(t, func(c sparktest.Call) {
			if c.SQL == "SELECT" && name != "gateway" { // the rows of a failed try must not count
				c.Rows(arrowtest.Batch(t, "a int64", "[1]"))
			}
			if _, again := seen.LoadOrStore(c.Method+c.SQL, true); !again && c.SQL != "first" {
				fail(c)
			} else if c.SQL == "SELECT" && name == "gateway" {
				c.Rows(arrowtest.Batch(t, "a int64", "[1]"))
			}
		})
		ctx, session := t.Context(), open(t, server.URL)
		session.patience = time.Minute
		err := errors.Join(session.Run(ctx, "first"), session.Set(ctx, nil), session.Run(ctx, "CREATE VIEW"))
		rows, queryErr := session.Query(ctx, "SELECT", 1)
		if err != nil || queryErr != nil || len(rows) != 1 {
			t.Errorf("%s: %v, %v, %v", name, rows, err, queryErr)
		}
		if err := session.RunOnce(ctx, "MERGE"); !errors.Is(err, ErrLost) || errors.Is(err, ErrNotRun) {
			t.Errorf("%s: the MERGE gave %v", name, err)
		}
	}
}

func TestACommandThatFindsNoServerWaitsForOne(t *testing.T) {
	session := open(t, sparktest.Start(t, func(sparktest.Call) {}).URL)
	must.Succeed(session.Run(t.Context(), "SET"))
	refusals := 3
	session.transport = session.transport.Clone() // without the connection
	session.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		refusals--
		if refusals >= 0 {
			return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
		}
		return dial(ctx, network, address)
	}
	if err := session.RunOnce(t.Context(), "MERGE"); !errors.Is(err, ErrNotRun) {
		t.Fatal(err)
	}
	session.patience = time.Minute
	must.Succeed(session.RunOnce(t.Context(), "MERGE"))
}

func TestQuerySendsHeadersAndReadsEveryBatch(t *testing.T) {
	server := sparktest.Start(t, func(c sparktest.Call) {
		c.Rows(arrowtest.Batch(t, "a int64, b int64", "[1,null]"))
		c.Rows(arrowtest.Batch(t, "a int64, b int64", "[3,4]"))
	})
	session := open(t, server.URL+"/;token=a%3Bb;x-cluster=7")
	rows, err := session.Query(t.Context(), "SELECT é", 2)
	if err != nil || !reflect.DeepEqual(rows, [][]int64{{1, -1}, {3, 4}}) {
		t.Fatal(rows, err)
	}
	call := server.Calls()[0]
	header := call.Request.Header
	if call.SQL != "SELECT é" || header.Get("Authorization") != "Bearer a;b" || header.Get("X-Cluster") != "7" {
		t.Fatal(call.SQL, header)
	}
	if _, err := session.Query(t.Context(), "SELECT", 3); !errors.Is(err, errMalformed) {
		t.Fatal(err)
	}
}

func TestBadAnswers(t *testing.T) {
	raw := func(body string) func(sparktest.Call) {
		return func(c sparktest.Call) { _, _ = c.Write([]byte(body)) }
	}
	for want, answer := range map[string]func(sparktest.Call){
		"HTTP status 404":   func(c sparktest.Call) { c.WriteHeader(http.StatusNotFound) },
		"check the token":   func(c sparktest.Call) { c.Status("16", "secret is wrong") },
		"gRPC status 14":    func(c sparktest.Call) { c.Status("14", "no upstream for secret") },
		"no (token) here":   func(c sparktest.Call) { c.Fail("no secret here") },
		"cut short":         raw("\x00\x00\x00\x00\x09abc"),
		"or over":           raw("\x00\xff\xff\xff\xff"),
		"not Spark Connect": raw("\x00\x00\x00\x00\x05\x12\x03\x12\x01x"),
	} {
		_, err := open(t, sparktest.Start(t, answer).URL+"/;token=secret").Query(t.Context(), "SELECT", 1)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyTheGreetingHasATimeLimit(t *testing.T) {
	defer func(usual time.Duration) { dialTimeout = usual }(dialTimeout)
	dialTimeout = 500 * time.Millisecond
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	err = open(t, "sc://"+silent.Addr().String()).Run(t.Context(), "SET")
	if err == nil || !strings.Contains(err.Error(), "cannot reach") {
		t.Fatal(err)
	}
	slow := sparktest.Start(t, func(c sparktest.Call) {
		if c.SQL != "" {
			time.Sleep(2 * dialTimeout)
		}
	})
	if err := open(t, slow.URL).Run(t.Context(), "SET"); err != nil {
		t.Fatal(err)
	}
}

func TestInterruptIsRepeatedUntilTheStatementEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	interrupts := make(chan bool, 100)
	session := open(t, sparktest.Start(t, func(c sparktest.Call) {
		switch {
		case c.Method == "Interrupt":
			interrupts <- true
		case c.SQL == "MERGE":
			cancel()
			<-interrupts
			<-interrupts
			c.Fail("[OPERATION_CANCELED]")
		}
	}).URL)
	err := errors.Join(session.Run(ctx, "SET"), session.RunOnce(ctx, "MERGE"))
	if !errors.Is(err, context.Canceled) || !errors.Is(err, ErrStopped) {
		t.Fatal(err)
	}
}

func FuzzFind(f *testing.F) {
	f.Add(field(responseArrowBatch, field(arrowBatchData, "rows")))
	f.Add([]byte("\x13\x12\xff"))
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, found := range find(message, responseArrowBatch, arrowBatchData) {
			if !strings.Contains(string(message), string(found)) {
				t.Fatalf("%q is not in the message", found)
			}
		}
	})
}
