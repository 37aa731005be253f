package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"mergeinsert/internal/blob"
)

const (
	// smallLogFile is the size up to which a file is read whole.
	smallLogFile = 256 << 10
	// readAhead is how many files are in flight from an object store.
	readAhead = 24
)

func closeReader(reader blob.Reader) { _ = reader.Close() } // nothing is lost with a reader

// openLogFile reads a small file in one request, and leaves a large one to be streamed.
func openLogFile(ctx context.Context, store blob.Store, file logFile) (blob.Reader, error) {
	if file.size <= 0 {
		file.size = blob.UnknownSize
	}
	if file.size == blob.UnknownSize && store.Traits().Slow() { // asking for the size first would cost a round trip
		data, err := blob.ReadFile(ctx, store, file.name, smallLogFile)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return blob.FromBytes(data), err
		}
	}
	reader, err := store.Open(ctx, file.name, file.size)
	if err != nil || reader.Size() > smallLogFile {
		return reader, err
	}
	defer closeReader(reader)
	data := make([]byte, reader.Size())
	if _, err := io.ReadFull(io.NewSectionReader(reader, 0, reader.Size()), data); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file.name, err)
	}
	return blob.FromBytes(data), nil
}

// fetchEach passes files to read in order, while the next ones are on their way. A missing one is a gapError.
func fetchEach(
	ctx context.Context, store blob.Store, files []logFile, read func(i int, reader blob.Reader) error,
) error {
	type fetched struct {
		reader blob.Reader
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	var inFlight []chan fetched
	defer func() {
		cancel()
		for _, abandoned := range inFlight {
			if result := <-abandoned; result.err == nil {
				closeReader(result.reader)
			}
		}
	}()
	remote := store.Traits().Slow()
	for i, file := range files {
		for next := i + len(inFlight); remote && next < min(i+readAhead, len(files)); next++ {
			arrival := make(chan fetched, 1)
			inFlight = append(inFlight, arrival)
			go func() {
				reader, err := openLogFile(ctx, store, files[next])
				arrival <- fetched{reader, err}
			}()
		}
		var result fetched
		if remote {
			result, inFlight = <-inFlight[0], inFlight[1:]
		} else if err := ctx.Err(); err != nil {
			result.err = err
		} else {
			result.reader, result.err = openLogFile(ctx, store, file)
		}
		if result.err == nil {
			result.err = read(i, result.reader)
			closeReader(result.reader)
		} else if errors.Is(result.err, fs.ErrNotExist) {
			return gapError(file.name)
		}
		if result.err != nil {
			return result.err
		}
	}
	return nil
}
