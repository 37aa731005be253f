package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

const (
	// Folder is where a table keeps its metadata.
	Folder = "metadata"
	// HintName is the file that holds the number of a recent version.
	HintName = Folder + "/version-hint.text"

	plainSuffix, gzipSuffix, oldGzipSuffix = ".metadata.json", ".gz.metadata.json", ".metadata.json.gz"

	gzipMagic = "\x1f\x8b"

	codecProperty  = "write.metadata.compression-codec"
	deleteProperty = "write.metadata.delete-after-commit.enabled"
)

var suffixes = [...]string{gzipSuffix, plainSuffix, oldGzipSuffix}

// loggedFile is an entry of the metadata log.
type loggedFile struct {
	File string `json:"metadata-file"`
}

func versionName(number int64, suffix string) string {
	return fmt.Sprintf("%s/v%d%s", Folder, number, suffix)
}

// parseName reads the name in the store of a metadata file. A directory calls it vN, and a catalog N-UUID.
func parseName(name string) (number int64, ofCatalog, ok bool) {
	base, inFolder := strings.CutPrefix(name, Folder+"/")
	for _, suffix := range suffixes {
		stem, found := strings.CutSuffix(base, suffix)
		if !inFolder || !found {
			continue
		}
		digits, ofDirectory := strings.CutPrefix(stem, "v")
		if !ofDirectory {
			var id string
			digits, id, _ = strings.Cut(stem, "-")
			ofCatalog = uuid.Validate(id) == nil
		}
		parsed, err := strconv.ParseUint(digits, 10, 62)
		return int64(parsed), ofCatalog, err == nil && (ofDirectory || ofCatalog)
	}
	return 0, false, false
}

func numberOf(name string) int64 {
	number, _, _ := parseName(name)
	return number
}

// IsMetadataFile reports whether a name in the store is that of a version of the table's metadata.
func IsMetadataFile(name string) bool {
	_, _, ok := parseName(name)
	return ok
}

// ReadFile returns the JSON of a metadata file, which may be compressed.
func ReadFile(ctx context.Context, store blob.Store, name string) ([]byte, error) {
	data, err := blob.ReadFile(ctx, store, name, mostMetadataBytes)
	if err != nil || !bytes.HasPrefix(data, []byte(gzipMagic)) {
		return data, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, mostMetadataBytes+1))
	}
	if err != nil {
		return nil, errs.Data.Errorf("%s in %s is damaged: %w", name, store.Location(), err)
	}
	if len(data) > mostMetadataBytes {
		return nil, errs.Data.Errorf("%s in %s unpacks to more than the limit of %d bytes",
			name, store.Location(), mostMetadataBytes)
	}
	return data, nil
}

// encodeFile compresses metadata if its properties ask for that. Rivals then race for the same name.
func encodeFile(metadata []byte) (content []byte, suffix string, err error) {
	var parsed struct{ Properties map[string]string }
	if bytes.Contains(metadata, []byte(codecProperty)) {
		err = json.Unmarshal(metadata, &parsed)
	}
	if err != nil || !strings.EqualFold(parsed.Properties[codecProperty], "gzip") {
		return metadata, plainSuffix, err
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err = writer.Write(metadata)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), gzipSuffix, err
}
