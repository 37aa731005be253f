// Package catalogtest is a fake Iceberg REST catalog, which keeps its tables' metadata in memory.
package catalogtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
)

// Object is a JSON object.
type Object = map[string]any

// Server is the catalog. Its fields are set before the requests that they are about.
type Server struct {
	URL string
	// Warehouse is the folder in which each new table gets one of its own.
	Warehouse string
	// Config is the reply to /v1/config, and Prefix what the other paths must have after /v1.
	Config Object
	Prefix string
	// Grant, if set, gives further fields of each reply that has a table.
	Grant func() Object
	// CannotStage refuses stage-create, as S3 Tables does.
	CannotStage bool
	// Intercept, if set, gets each request first, and may pass it on to serve.
	Intercept func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc)

	mu         sync.Mutex
	namespaces map[string]bool
	tables     map[string]Object
	commits    int
}

// Start runs a catalog on loopback for the rest of a test.
func Start(t testing.TB) *Server {
	s := &Server{Warehouse: t.TempDir(), Config: Object{}, namespaces: map[string]bool{}, tables: map[string]Object{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Intercept != nil {
			s.Intercept(w, r, s.serve)
		} else {
			s.serve(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Drop forgets a table. The levels of its namespace are joined by dots.
func (s *Server) Drop(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tables, name)
}

// IsCommit reports whether a request is the commit to a table.
func IsCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/tables/")
}

// Refuse answers with an error.
func Refuse(w http.ResponseWriter, status int, kind, message string) {
	w.WriteHeader(status)
	reply(w, Object{"error": Object{"type": kind, "message": message, "code": status}})
}

func reply(w http.ResponseWriter, body Object) { _ = json.NewEncoder(w).Encode(body) }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var body Object
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	_ = decoder.Decode(&body) // a GET has none
	path, isKnown := strings.CutPrefix(r.URL.Path, "/v1"+s.Prefix+"/namespaces")
	namespace, table, _ := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(path, "/"), "\x1f", "."), "/tables")
	name := namespace + "." + strings.TrimPrefix(table, "/")
	switch {
	case r.URL.Path == "/v1/config":
		reply(w, s.Config)
	case !isKnown:
		http.NotFound(w, r)
	case path == "":
		s.namespaces[strings.ReplaceAll(strings.Trim(fmt.Sprint(body["namespace"]), "[]"), " ", ".")] = true
		reply(w, body)
	case !s.namespaces[namespace]:
		Refuse(w, http.StatusNotFound, "NoSuchNamespaceException", "no namespace "+namespace)
	case table == "":
		s.create(w, name+body["name"].(string), body)
	case r.Method == http.MethodPost:
		s.commit(w, name, body)
	case s.tables[name] == nil:
		Refuse(w, http.StatusNotFound, "NoSuchTableException", "no table "+name)
	default:
		s.show(w, s.tables[name])
	}
}

func (s *Server) show(w http.ResponseWriter, metadata Object) {
	body := Object{"metadata": metadata, "metadata-location": metadata["file"]}
	if s.Grant != nil {
		maps.Copy(body, s.Grant())
	}
	reply(w, body)
}

func (s *Server) keep(name string, metadata Object) {
	s.commits++
	metadata["file"] = fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", metadata["location"], s.commits, uuid.New())
	s.tables[name] = metadata
}

func (s *Server) create(w http.ResponseWriter, name string, request Object) {
	isStaged := request["stage-create"] == true
	if isStaged && s.CannotStage {
		Refuse(w, http.StatusBadRequest, "BadRequestException", "Stage-create is currently not supported")
		return
	}
	if s.tables[name] != nil {
		Refuse(w, http.StatusConflict, "AlreadyExistsException", name+" exists")
		return
	}
	id, properties := uuid.NewString(), request["properties"].(Object)
	version := json.Number(properties["format-version"].(string))
	delete(properties, "format-version")
	properties["owner"] = "the catalog"
	location, _ := request["location"].(string)
	metadata := applied(nil, []any{
		Object{"action": "assign-uuid", "uuid": id},
		Object{"action": "upgrade-format-version", "format-version": version},
		Object{"action": "set-location", "location": cmp.Or(location, s.Warehouse+"/"+id)},
		Object{"action": "add-schema", "schema": request["schema"]},
		Object{"action": "add-spec", "spec": request["partition-spec"]},
		Object{"action": "add-sort-order", "sort-order": Object{"order-id": 0, "fields": []any{}}},
		Object{"action": "set-properties", "updates": properties},
	})
	if !isStaged {
		s.keep(name, metadata)
	}
	s.show(w, metadata)
}

func (s *Server) commit(w http.ResponseWriter, name string, request Object) {
	for _, requirement := range request["requirements"].([]any) {
		if !holds(s.tables[name], requirement.(Object)) {
			Refuse(w, http.StatusConflict, "CommitFailedException", fmt.Sprint("failed: ", requirement))
			return
		}
	}
	s.keep(name, applied(s.tables[name], request["updates"].([]any)))
	reply(w, Object{"metadata": s.tables[name], "metadata-location": s.tables[name]["file"]})
}

func clone(metadata Object) (copied Object) {
	text, _ := json.Marshal(metadata) // it came from JSON
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&copied)
	return copied
}
