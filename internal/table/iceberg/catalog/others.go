package catalog

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
)

// FilesOfOthers returns, sorted, the metadata files in a table's store that are of other tables. A catalog may give a
// new table the location of one that was renamed, or dropped with its files left in place.
func FilesOfOthers(ctx context.Context, store blob.Store, current *Metadata) ([]string, error) {
	const concurrentReads = 16
	var own struct {
		UUID string       `json:"table-uuid"`
		Log  []loggedFile `json:"metadata-log"`
	}
	if err := json.Unmarshal(current.JSON, &own); err != nil {
		return nil, err
	}
	isLogged := map[string]bool{path.Base(current.Location): true}
	for _, entry := range own.Log {
		isLogged[path.Base(entry.File)] = true
	}
	var names []string
	err := store.List(ctx, Folder, blob.ListOptions{NamesOnly: true, AnyOrder: true}, func(file blob.Info) error {
		if IsMetadataFile(file.Name) && !isLogged[path.Base(file.Name)] {
			names = append(names, file.Name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = parallel.Each(ctx, concurrentReads, len(names), func(ctx context.Context, _, i int) error {
		id, err := tableOf(ctx, store, names[i])
		if id == "" || strings.EqualFold(id, own.UUID) {
			names[i] = ""
		}
		return err
	})
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.Sort(names)
	return names, err
}

// tableOf returns the table's id in a metadata file, or nothing if the file is gone, half written or without one. It
// reads only as far as the id, which writers put before the snapshots.
func tableOf(ctx context.Context, store blob.Store, name string) (id string, _ error) {
	const readBytes = 64 << 10
	file, err := store.Open(ctx, name, blob.UnknownSize)
	if err == nil {
		defer func() { _ = file.Close() }() // it was only read
		id, err = readTableID(bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size()), readBytes))
	}
	_, isMalformed := errors.AsType[*json.SyntaxError](err)
	isCutShort := err == io.EOF || err == io.ErrUnexpectedEOF //nolint:errorlint // a wrapped one is a store's failure
	if isMalformed || isCutShort || errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return id, err
}

func readTableID(file *bufio.Reader) (id string, err error) {
	var text io.Reader = file
	if start, _ := file.Peek(len(gzipMagic)); string(start) == gzipMagic { // an error comes again below
		text, err = gzip.NewReader(file)
		if err != nil {
			return "", err
		}
	}
	decoder := json.NewDecoder(text)
	if _, err := decoder.Token(); err != nil {
		return "", err
	}
	for {
		key, err := decoder.Token()
		if err != nil || key == json.Delim('}') {
			return "", err
		}
		if key == "table-uuid" {
			err := decoder.Decode(&id)
			return id, err
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return "", err
		}
	}
}
