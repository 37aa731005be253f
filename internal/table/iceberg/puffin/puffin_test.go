package puffin

import (
	"encoding/binary"
	"encoding/json"
	"testing"

	"mergeinsert/internal/testkit/must"
)

func TestTheFooterDescribesTheVector(t *testing.T) {
	const path, framed = `a "quoted" path`, "the vector"
	written, place := File([]byte(framed), path, 3)
	file := string(written)
	end := len(file) - 12
	start := end - int(binary.LittleEndian.Uint32([]byte(file[end:])))
	if file[:4]+file[start-4:start]+file[end+4:] != "PFA1PFA1\x00\x00\x00\x00PFA1" {
		t.Fatalf("the file ends in %q", file[start-4:])
	}
	var footer struct {
		Blobs []struct {
			Type           string
			Offset, Length int
			Properties     map[string]string
		}
	}
	must.Succeed(json.Unmarshal([]byte(file[start:end]), &footer))
	if len(footer.Blobs) != 1 {
		t.Fatalf("the footer is %s", file[start:end])
	}
	b := footer.Blobs[0]
	if file[b.Offset:b.Offset+b.Length] != framed || file[place.Offset:place.End()] != framed ||
		b.Type != "deletion-vector-v1" || b.Properties["referenced-data-file"] != path ||
		b.Properties["cardinality"] != "3" {
		t.Errorf("the footer is %s", file[start:end])
	}
}
