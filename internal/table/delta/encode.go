package delta

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/table"
)

// Each of these functions appends the body of an action, as JSON.

func appendFile(text []byte, file *table.File, dataChange bool) []byte {
	text = appendText(append(text, '{'), "path", file.Path)
	text = append(appendKey(text, "partitionValues"), cmp.Or(file.Partition, "{}")...)
	if file.Size >= 0 {
		text = appendNumber(text, "size", file.Size)
	}
	text = appendBool(text, "dataChange", dataChange)
	vector, ok := file.Deletes.(*DeletionVector)
	if !ok {
		return text
	}
	text = append(appendKey(text, "deletionVector"), '{')
	text = appendText(appendText(text, "storageType", vector.StorageType), "pathOrInlineDv", vector.PathOrInlineDv)
	if vector.Offset != nil {
		text = appendNumber(text, "offset", int64(*vector.Offset))
	}
	text = appendNumber(text, "sizeInBytes", vector.Bytes())
	return append(appendNumber(text, "cardinality", vector.Cardinality), '}')
}

func appendAdd(text []byte, file *table.File, dataChange bool) ([]byte, error) {
	details, err := file.Details()
	return appendAddWith(text, file, details, dataChange), err
}

func appendAddWith(text []byte, file *table.File, details table.Details, dataChange bool) []byte {
	text = appendNumber(appendFile(text, file, dataChange), "modificationTime", file.Modified)
	if details.Stats != "" {
		text = appendText(text, "stats", details.Stats)
	}
	return append(append(text, details.Rest...), '}')
}

func appendRemove(text []byte, file *table.File, dataChange bool, removedAt int64, fresh *table.FreshRows) []byte {
	text = appendFreshRows(appendNumber(appendFile(text, file, dataChange), "deletionTimestamp", removedAt), fresh)
	return append(appendBool(text, "extendedFileMetadata", file.Size >= 0), '}')
}

func appendChangeFile(text []byte, file *table.File) []byte {
	return append(appendFile(text, file, false), '}')
}

func appendMetadata(text []byte, m *Metadata) []byte {
	text = appendText(append(text, '{'), "id", m.ID)
	if m.provider == "" {
		text = append(appendKey(text, "format"), `{"provider":"parquet","options":{}}`...)
	}
	text = appendText(text, "schemaString", m.SchemaString)
	text = jsonlite.AppendArray(appendKey(text, "partitionColumns"), slices.Values(m.PartitionColumns),
		jsonlite.AppendQuote)
	text = appendTextMap(text, "configuration", m.Configuration)
	return append(append(text, m.rest...), '}')
}

func appendTextMap(text []byte, key string, texts map[string]string) []byte {
	text = append(appendKey(text, key), '{')
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		text = appendText(text, name, texts[name])
	}
	return append(text, '}')
}

// appendStruct is for the actions that are plain structs, which cannot fail to encode.
func appendStruct[T Protocol | txn | domain](text []byte, body T) []byte {
	encoded, _ := json.Marshal(body)
	return append(text, encoded...)
}

func appendCommitInfo(text []byte, c *Commit) []byte {
	text = append(text, '{')
	if c.inCommitTimestamp != 0 {
		text = appendNumber(text, "inCommitTimestamp", c.inCommitTimestamp)
	}
	text = appendText(appendNumber(text, "timestamp", c.Timestamp.UnixMilli()), "operation", c.Operation)
	metrics := make(map[string]string, len(c.Metrics))
	for name, count := range c.Metrics {
		metrics[name] = strconv.FormatInt(count, 10)
	}
	parameters := c.Parameters
	if c.Fence {
		parameters = map[string]string{fenceParameter: "true"}
	}
	text = appendTextMap(appendTextMap(text, "operationParameters", parameters), "operationMetrics", metrics)
	if c.Message != "" {
		text = appendText(text, "userMetadata", c.Message)
	}
	if c.keepsRowIDs {
		text = appendTextMap(text, "tags", map[string]string{preservedTag: "true"})
	}
	if c.Version > 0 {
		text = appendNumber(text, "readVersion", c.Version-1)
	}
	text = appendBool(appendText(text, "isolationLevel", "Serializable"), "isBlindAppend", c.BlindAppend)
	text = appendText(appendText(text, "engineInfo", "mergeinsert"), "txnId", c.txnID)
	return append(appendNumber(text, actionCountKey, int64(c.actionCount())), '}')
}

func (c *Commit) actionCount() int {
	count := 1 + len(c.domains) + len(c.Txns) + len(c.States) + len(c.Adds) + len(c.Removes) + len(c.ChangeFiles)
	if c.Protocol != nil {
		count++
	}
	if c.Metadata != nil {
		count++
	}
	return count
}

// encode writes the lines of a commit. Errors of the buffer are kept by it.
func (c *Commit) encode(out *stagedFile) error {
	var body []byte
	var line bytes.Buffer
	emit := func(kind string, encoded []byte) {
		line.Reset()
		line.WriteString(`{"` + kind + `":`)
		line.Write(encoded)
		line.WriteString("}\n")
		out.append(line.Bytes())
		body = encoded[:0]
	}
	now := c.Timestamp.UnixMilli()
	emit(actionCommitInfo, appendCommitInfo(body, c))
	if c.Protocol != nil {
		emit(actionProtocol, appendStruct(body, *c.Protocol))
	}
	if c.Metadata != nil {
		emit(actionMetadata, appendMetadata(body, c.Metadata))
	}
	for _, changed := range c.domains {
		emit(actionDomain, appendStruct(body, changed))
	}
	txns := c.txnActions()
	for _, app := range slices.Sorted(maps.Keys(txns)) {
		emit(actionTxn, appendStruct(body, txn{app, txns[app], txnTime(app, c.Timestamp)}))
	}
	for _, change := range c.Removes {
		details, err := change.Details()
		if err != nil {
			return err
		}
		emit(actionRemove, appendRemove(body, change.File, change.DataChange, now, freshRowsIn(details.Rest)))
	}
	for _, change := range c.Adds {
		encoded, err := appendAdd(body, change.File, change.DataChange)
		if err != nil {
			return err
		}
		emit(actionAdd, encoded)
	}
	for _, file := range c.ChangeFiles {
		emit(actionChangeFile, appendChangeFile(body, file))
	}
	return nil
}
