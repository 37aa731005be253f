package connect

import (
	"context"
	"errors"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/sparktest"
	"mergeinsert/pkg/errs"
)

func open(t *testing.T, url string) *Session {
	t.Helper()
	address, err := ParseAddress(url)
	if err != nil {
		t.Fatal(err)
	}
	session := Open(address)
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
		"secret", "http://h/;token=secret", "sc://me:secret@h", "sc://h/token=secret", "sc://h?token=secret", "sc://h:70000/;token=secret",
		"sc://h/;secret", "sc://h/;token=secret%0a", "sc://h/;token=secret%", "sc://h/;use_ssl=secret", "sc://:1",
	} {
		if _, err := ParseAddress(text); err == nil || errs.KindOf(err) != errs.Usage || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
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
	if header := call.Request.Header; call.SQL != "SELECT é" || header.Get("Authorization") != "Bearer a;b" || header.Get("X-Cluster") != "7" {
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
	if err := open(t, "sc://"+silent.Addr().String()).Run(t.Context(), "SET"); err == nil || !strings.Contains(err.Error(), "cannot reach") {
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
	if err := errors.Join(session.Run(ctx, "SET"), session.Run(ctx, "MERGE")); !errors.Is(err, context.Canceled) || !errors.Is(err, ErrStopped) {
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
