package delta

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

// The kinds of action.
const (
	actionAdd        = "add"
	actionRemove     = "remove"
	actionChangeFile = "cdc"
	actionMetadata   = "metaData"
	actionProtocol   = "protocol"
	actionTxn        = "txn"
	actionDomain     = "domainMetadata"
	actionCommitInfo = "commitInfo"
	actionSidecar    = "sidecar"
	actionCheckpoint = "checkpointMetadata"
)

// actionCountKey, in the commitInfo that starts our commits, lets a reader notice one that lost whole lines.
const actionCountKey = "mergeinsertActions"

// action is one entry of a commit or checkpoint. Its text lies in buffers that the reader reuses.
type action struct {
	kind string
	// file is set for an add, remove or cdc, and one of the others for its own kind.
	file     *fileAction
	metadata *Metadata
	protocol *Protocol
	txn      *txn
	domain   *domain
	info     *jsonlite.Value
	sidecar  *logFile
	// batch and row are where an action of a Parquet file lies. A batch of removes stays valid.
	batch *array.Struct
	row   int
}

type fileAction struct {
	table.File
	details    table.Details
	dataChange bool
	// removedAt is the deletionTimestamp of a remove, in milliseconds.
	removedAt int64
}

type txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitzero"`
}

type domain struct {
	Name          string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// decodeAction reads the body of an action. One of a kind that we do not know has only its kind set.
func decodeAction(kind string, body *jsonlite.Value, scratch *fileAction) (a action, err error) {
	a.kind = kind
	switch kind {
	case actionAdd, actionRemove, actionChangeFile:
		a.file, err = scratch, scratch.decode(kind, body)
	case actionMetadata:
		a.metadata, err = decodeMetadata(body)
	case actionProtocol:
		a.protocol, err = decodeProtocol(body)
	case actionTxn:
		a.txn, err = decodeTxn(body)
	case actionDomain:
		a.domain = &domain{
			strings.Clone(textOf(lookup(body, "domain"))), strings.Clone(textOf(lookup(body, "configuration"))),
			is(lookup(body, "removed"), jsonlite.True),
		}
	case actionCommitInfo:
		a.info = body
	case actionSidecar:
		a.sidecar = sidecarFile(textOf(lookup(body, "path")))
	}
	return a, err
}

func (a *fileAction) decode(kind string, body *jsonlite.Value) (err error) {
	*a = fileAction{File: table.File{Size: blob.UnknownSize}, dataChange: true}
	var rest []byte
	for key, member := range members(body) {
		if absent(member) {
			continue
		}
		switch key {
		case "path":
			a.Path = member.String()
		case "size":
			if size, ok := integerOf(member); ok {
				a.Size = size
			}
		case "modificationTime":
			a.Modified, _ = integerOf(member)
		case "deletionTimestamp":
			a.removedAt, _ = integerOf(member)
		case "dataChange":
			a.dataChange = !is(member, jsonlite.False)
		case "partitionValues":
			a.Partition = member.JSON()
		case "stats":
			a.details.Stats = member.String()
		case "deletionVector":
			a.Deletes, err = decodeVector(member)
		case "extendedFileMetadata":
		default:
			rest = member.Compact(appendKey(rest, key))
		}
	}
	a.details.Rest = string(rest)
	return errors.Join(err, a.finish(kind))
}

// finish checks a file action and derives what is kept apart from its details.
func (a *fileAction) finish(kind string) error {
	if a.Path == "" || kind != actionRemove && a.Size < 0 {
		return fmt.Errorf("its %s action lacks a path or a size", kind)
	}
	if a.Partition == "{}" {
		a.Partition = ""
	}
	if rows, ok := numRecords(a.details.Stats); ok && rows >= 0 && rows < math.MaxInt64 {
		a.SetRows(rows)
	}
	return nil
}

func numRecords(stats string) (int64, bool) {
	if rest, first := strings.CutPrefix(stats, `{"numRecords":`); first { // as most writers have it
		if rows, err := strconv.ParseInt(rest[:max(strings.IndexAny(rest, ",}"), 0)], 10, 64); err == nil {
			return rows, true
		}
	}
	return integerOf(lookup(parseOrNil(stats), "numRecords"))
}

func decodeVector(body *jsonlite.Value) (table.Deletes, error) {
	size, hasSize := integerOf(lookup(body, "sizeInBytes"))
	cardinality, hasCardinality := integerOf(lookup(body, "cardinality"))
	offset, hasOffset := integerOf(lookup(body, "offset"))
	if !hasSize || !hasCardinality {
		size = -1
	}
	if !hasOffset {
		offset = -1
	}
	storageType, pathOrInline := textOf(lookup(body, "storageType")), textOf(lookup(body, "pathOrInlineDv"))
	return newVector(storageType, pathOrInline, offset, size, cardinality)
}

// newVector takes -1 for a number that is absent.
func newVector(storageType, pathOrInline string, offset, size, cardinality int64) (table.Deletes, error) {
	if storageType == "" || min(size, cardinality, offset+1) < 0 || max(size, offset) > math.MaxInt32 {
		return nil, errors.New("a deletion vector is incomplete or claims an absurd size")
	}
	vector := &DeletionVector{strings.Clone(storageType), strings.Clone(pathOrInline), nil, int32(size), cardinality}
	if offset >= 0 {
		vector.Offset = new(int32(offset))
	}
	return vector, nil
}

func decodeMetadata(body *jsonlite.Value) (*Metadata, error) {
	m := &Metadata{Configuration: map[string]string{}}
	var rest []byte
	for key, member := range members(body) {
		switch key {
		case "id":
			m.ID = strings.Clone(textOf(member))
		case "schemaString":
			m.SchemaString = strings.Clone(textOf(member))
		case "partitionColumns":
			m.PartitionColumns = textsOf(member)
		case "configuration":
			m.Configuration = textMapOf(member)
		case "format":
			m.provider = strings.Clone(textOf(lookup(member, "provider")))
			if m.provider == "" {
				continue
			}
			fallthrough
		default:
			rest = member.Compact(appendKey(rest, key))
		}
	}
	m.rest = string(rest)
	if m.ID == "" {
		return nil, errors.New("its metaData action lacks an id")
	}
	return m, nil
}

func decodeProtocol(body *jsonlite.Value) (*Protocol, error) {
	reader, _ := integerOf(lookup(body, "minReaderVersion"))
	writer, _ := integerOf(lookup(body, "minWriterVersion"))
	if reader < 1 || writer < 1 {
		return nil, errors.New("its protocol action lacks a version")
	}
	p := &Protocol{
		int(reader), int(writer), textsOf(lookup(body, "readerFeatures")), textsOf(lookup(body, "writerFeatures")),
	}
	if reader < namingReader && len(p.ReaderFeatures) == 0 {
		p.ReaderFeatures = nil
	}
	if writer < namingWriter && len(p.WriterFeatures) == 0 {
		p.WriterFeatures = nil
	}
	return p, nil
}

func decodeTxn(body *jsonlite.Value) (*txn, error) {
	version, ok := integerOf(lookup(body, "version"))
	if !ok {
		return nil, errors.New("its txn action lacks a version")
	}
	updated, _ := integerOf(lookup(body, "lastUpdated"))
	return &txn{strings.Clone(textOf(lookup(body, "appId"))), version, updated}, nil
}
