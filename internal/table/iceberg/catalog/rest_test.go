package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/catalogtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestRESTCreatesATableInOneCommit(t *testing.T) {
	for _, cannotStage := range []bool{false, true} {
		server := startCatalog(t)
		server.CannotStage = cannotStage
		r := connect(t, server, nil)
		stage := func() (*REST, *Metadata) {
			creating, staged, err := r.Stage(t.Context(), []byte(firstMetadata))
			must.Succeed(err)
			return creating, staged
		}
		creating, staged := stage()
		if _, err := r.Load(t.Context()); errors.Is(err, table.ErrNoTable) == cannotStage {
			t.Fatalf("before the commit, loading gave %v", err)
		}
		rival := creating
		if !cannotStage {
			rival, _ = stage()
		}
		created := must.Get(creating.Commit(t.Context(), nil, withSnapshot([]byte(firstMetadata), 1)))
		got, want := must.Get(parseDocument(created.JSON)), must.Get(parseDocument(staged.JSON))
		if got.UUID != want.UUID || got.Location != staged.Root || got.Properties["owner"] == "" || got.main() != 1 {
			t.Fatalf("created %s", created.JSON)
		}
		expectLost(t, rival, nil, withSnapshot([]byte(firstMetadata), 2))
		if _, _, err := r.Stage(t.Context(), []byte(firstMetadata)); !errors.Is(err, ErrLost) {
			t.Fatalf("staging an existing table gave %v", err)
		}
	}
}

func withColumn(metadata []byte) []byte {
	return edited(metadata, func(m fields) {
		columns := []any{fields{"id": 2, "name": "b", "type": "long"}}
		m["schemas"] = append(m["schemas"].([]any), fields{"schema-id": 1, "type": "struct", "fields": columns})
		m["current-schema-id"], m["last-column-id"] = 1, 2
	})
}

func withPartitions(metadata []byte) []byte {
	return edited(metadata, func(m fields) {
		by := []any{fields{"source-id": 1, "field-id": 1000, "name": "a", "transform": "identity"}}
		m["partition-specs"] = append(m["partition-specs"].([]any), fields{"spec-id": 1, "fields": by})
		m["default-spec-id"], m["last-partition-id"] = 1, 1000
	})
}

func TestRESTSendsEveryDifference(t *testing.T) {
	r := connect(t, startCatalog(t), nil)
	base := create(t, r)
	for i, edit := range []func([]byte) []byte{
		withColumn, withPartitions,
		func(m []byte) []byte { return withProperty(m, "owner", "us") },
		func(m []byte) []byte {
			return edited(m, func(m fields) {
				m["format-version"], m["properties"], m["current-schema-id"] = 3, fields{}, 0
				m["refs"].(fields)["audit"] = fields{"snapshot-id": 1, "type": "tag", "max-ref-age-ms": 5}
			})
		},
		func(m []byte) []byte {
			return edited(m, func(m fields) {
				delete(m["refs"].(fields), "audit")
				m["snapshots"], m["schemas"] = m["snapshots"].([]any)[3:], m["schemas"].([]any)[:1]
				m["partition-specs"] = m["partition-specs"].([]any)[1:]
			})
		},
	} {
		next := withSnapshot(edit(base.JSON), i+2)
		must.Get(r.Commit(t.Context(), base, next))
		base = must.Get(r.Load(t.Context()))
		got, want := must.Get(parseDocument(base.JSON)), must.Get(parseDocument(next))
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("edit %d gave\n%s\nwant\n%s", i, base.JSON, next)
		}
	}
}

func TestRESTPinsWhatWasRead(t *testing.T) {
	for _, rival := range []func([]byte) []byte{
		withColumn, withPartitions, func(m []byte) []byte { return withSnapshot(m, 7) },
	} {
		r := connect(t, startCatalog(t), nil)
		base := create(t, r)
		must.Get(r.Commit(t.Context(), base, rival(base.JSON)))
		expectLost(t, r, base, withSnapshot(base.JSON, 2))
	}
	server := startCatalog(t)
	r := connect(t, server, nil)
	base := create(t, r)
	server.Drop("shop.eu.orders")
	create(t, r)
	expectLost(t, r, base, withSnapshot(base.JSON, 2))
}

func TestRESTSettlesACommitWhoseReplyIsLost(t *testing.T) {
	const lost errs.Kind = "lost"
	for name, c := range map[string]struct {
		// lands says that the first request takes effect, and status is its answer; 0 cuts the connection.
		lands  bool
		status int
		// rival commits after the first request. isDown fails all later requests, and refuses only the commits.
		rival, isDown, refuses bool
		want                   errs.Kind
		main                   int64
	}{
		"cut off after landing":        {lands: true, main: 2},
		"cut off before landing":       {main: 2},
		"a gateway's timeout":          {lands: true, status: 504, main: 2},
		"a proxy's repetition":         {lands: true, status: 409, main: 2},
		"a reply that is no JSON":      {lands: true, status: 200, main: 2},
		"too many requests":            {status: 429, main: 2},
		"landed under a rival":         {lands: true, status: 500, rival: true, main: 7},
		"overtaken by a rival":         {status: 500, rival: true, want: lost, main: 7},
		"a sequence number taken":      {status: 400, rival: true, want: lost, main: 7},
		"a bad request":                {status: 400, want: errs.IO, main: 1},
		"no answer any more":           {lands: true, isDown: true, want: errs.UnknownOutcome, main: 2},
		"a repetition, then no answer": {lands: true, status: 409, isDown: true, want: errs.UnknownOutcome, main: 2},
		"in doubt and refused forever": {status: 503, refuses: true, want: errs.UnknownOutcome, main: 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := startCatalog(t)
			r := connect(t, server, nil)
			base := create(t, r)
			afterwards := func(w http.ResponseWriter, request *http.Request, serve http.HandlerFunc) {
				if c.isDown || c.refuses && catalogtest.IsCommit(request) {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				serve(w, request)
			}
			server.Intercept = func(w http.ResponseWriter, request *http.Request, serve http.HandlerFunc) {
				server.Intercept = afterwards
				if c.lands {
					serve(httptest.NewRecorder(), request)
				}
				if c.rival {
					now := must.Get(r.Load(t.Context()))
					must.Get(r.Commit(t.Context(), now, withSnapshot(now.JSON, 7)))
				}
				if c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(c.status)
			}
			committed, err := r.Commit(t.Context(), base, withSnapshot(base.JSON, 2))
			var got errs.Kind
			if errors.Is(err, ErrLost) {
				got = lost
			} else if err != nil {
				got = errs.KindOf(err)
			}
			if got != c.want || err == nil && mainOf(committed) != 2 {
				t.Fatalf("got %v, want %q", err, c.want)
			}
			server.Intercept = nil
			expectMain(t, r, c.main)
		})
	}
}

func TestRESTFindsACommitThatLandsLate(t *testing.T) {
	server := startCatalog(t)
	r := connect(t, server, nil)
	base := create(t, r)
	var held []byte
	server.Intercept = func(w http.ResponseWriter, request *http.Request, serve http.HandlerFunc) {
		if catalogtest.IsCommit(request) && held == nil {
			held = must.Get(io.ReadAll(request.Body))
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		} else if catalogtest.IsCommit(request) {
			serve(httptest.NewRecorder(), httptest.NewRequest("POST", request.RequestURI, bytes.NewReader(held)))
		}
		serve(w, request)
	}
	must.Get(r.Commit(t.Context(), base, withSnapshot(base.JSON, 2)))
	var now struct{ Snapshots []any }
	must.Succeed(json.Unmarshal(must.Get(r.Load(t.Context())).JSON, &now))
	if len(now.Snapshots) != 2 {
		t.Fatalf("the table has the snapshots %v", now.Snapshots)
	}
}

func TestACommitWhoseTraceHasExpiredIsUnknown(t *testing.T) {
	before := withSnapshot([]byte(firstMetadata), 1)
	after := withSnapshot(before, 2)
	now := withSnapshot(withSnapshot(after, 3), 4)
	now = edited(now, func(m fields) { m["snapshots"] = m["snapshots"].([]any)[3:] })
	parse := func(text []byte) *document { return must.Get(parseDocument(text)) }
	if got := fateOf(parse(before), parse(after), parse(now)); got != untraceable {
		t.Fatalf("got the fate %d", got)
	}
}
