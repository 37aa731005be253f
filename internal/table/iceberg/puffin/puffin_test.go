package puffin

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/must"
)

func TestTheFooterDescribesEachVector(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out)
	vectors := map[string]string{`a "quoted" path`: "small", "b": strings.Repeat("x", bufferBytes), "c": "last"}
	for path, framed := range vectors {
		must.Get(w.Add([]byte(framed), path, 3))
	}
	size := must.Get(w.Finish())
	file := out.String()
	end := len(file) - 12
	start := end - int(binary.LittleEndian.Uint32([]byte(file[end:])))
	if size != int64(len(file)) || file[:4]+file[start-4:start]+file[end+4:] != "PFA1PFA1\x00\x00\x00\x00PFA1" {
		t.Fatalf("a file of %d bytes ends in %q", size, file[start-4:])
	}
	var footer struct {
		Blobs []struct {
			Type           string
			Offset, Length int
			Properties     map[string]string
		}
	}
	must.Succeed(json.Unmarshal([]byte(file[start:end]), &footer))
	for _, b := range footer.Blobs {
		path := b.Properties["referenced-data-file"]
		if file[b.Offset:b.Offset+b.Length] == vectors[path] && b.Type == "deletion-vector-v1" &&
			b.Properties["cardinality"] == "3" {
			delete(vectors, path)
		}
	}
	if len(vectors) > 0 {
		t.Errorf("the footer is %s", file[start:end])
	}
}
