package azure_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"mergeinsert/internal/testkit/blobtest"
)

// fakeLake is the container "lake" of an account with a hierarchical namespace, which no emulator has. Folders are
// objects that appear with their first file, and stay until they are deleted. A page of a listing has three entries.
type fakeLake struct {
	mu      sync.Mutex
	entries map[string]entry
	blocks  map[string][]byte
	// last is the latest request.
	last *http.Request
}

type entry struct {
	data   []byte
	folder bool
}

func startLake(t *testing.T) (lake *fakeLake, endpoint string) {
	lake = &fakeLake{entries: map[string]entry{}, blocks: map[string][]byte{}}
	return lake, blobtest.Serve(t, lake.serve) + "/acme"
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
}

func (l *fakeLake) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = r
	_, name, _ := strings.Cut(r.URL.Path, "/lake/")
	query := r.URL.Query()
	found, exists := l.entries[name]
	switch {
	case query.Get("comp") == "list":
		l.list(w, query)
	case query.Get("comp") == "block":
		l.blocks[query.Get("blockid")] = body
	case query.Get("comp") == "blocklist":
		var list struct{ Latest []string }
		_ = xml.Unmarshal(body, &list)
		var data []byte
		for _, id := range list.Latest {
			data = append(data, l.blocks[id]...)
		}
		l.put(name, data)
	case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*":
		refuse(w, http.StatusConflict, "BlobAlreadyExists")
	case r.Method == http.MethodPut:
		l.put(name, body)
	case !exists:
		refuse(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete && len(l.namesFrom(name+"/")) > 0:
		refuse(w, http.StatusConflict, "DirectoryIsNotEmpty")
	case r.Method == http.MethodDelete:
		delete(l.entries, name)
	case found.folder:
		w.Header().Set("X-Ms-Meta-Hdi_isfolder", "true")
	default:
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(found.data))
	}
}

func (l *fakeLake) put(name string, data []byte) {
	l.entries[name] = entry{data: data}
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		l.entries[folder] = entry{folder: true}
	}
}

// namesFrom sorts as such an account does, with the slash before every other character.
func (l *fakeLake) namesFrom(prefix string) []string {
	names := slices.SortedFunc(maps.Keys(l.entries), func(a, b string) int {
		return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
	})
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (l *fakeLake) list(w io.Writer, query url.Values) {
	prefix := query.Get("prefix")
	names := slices.DeleteFunc(l.namesFrom(prefix), func(name string) bool {
		return query.Has("delimiter") && (l.entries[name].folder || strings.Contains(name[len(prefix):], "/"))
	})
	start, _ := strconv.Atoi(query.Get("marker"))
	page, next := "", ""
	for _, name := range names[start:min(start+3, len(names))] {
		kind := map[bool]string{true: "directory", false: "file"}[l.entries[name].folder]
		page += fmt.Sprintf(`<Blob><Name Encoded="true">%s</Name><Properties><Last-Modified>%s</Last-Modified>`+
			`<Content-Length>%d</Content-Length><ResourceType>%s</ResourceType></Properties></Blob>`,
			strings.ReplaceAll(url.PathEscape(name), "&", "%26"), time.Now().UTC().Format(http.TimeFormat),
			len(l.entries[name].data), kind)
	}
	if start+3 < len(names) {
		next = strconv.Itoa(start + 3)
	}
	_, _ = fmt.Fprintf(w, "<EnumerationResults><Blobs>%s</Blobs><NextMarker>%s</NextMarker></EnumerationResults>",
		page, next)
}
