package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/arrowipc"
	"mergeinsert/internal/format/avro"
	"mergeinsert/internal/format/compressed"
)

type format string

const (
	formatParquet format = "parquet"
	formatArrow   format = "arrow"
	formatAvro    format = "avro"
	formatExcel   format = "xlsx"
	formatCSV     format = "csv"
	formatTSV     format = "tsv"
	formatJSONL   format = "jsonl"
)

func (f format) isBinary() bool {
	return f == formatParquet || f == formatArrow || f == formatAvro || f == formatExcel
}

var formatsByExtension = map[string]format{
	".parquet": formatParquet, ".parq": formatParquet, ".pq": formatParquet,
	".arrow": formatArrow, ".arrows": formatArrow, ".feather": formatArrow, ".ipc": formatArrow,
	".avro": formatAvro, ".xlsx": formatExcel, ".xlsm": formatExcel,
	".csv": formatCSV, ".tsv": formatTSV, ".tab": formatTSV,
	".jsonl": formatJSONL, ".ndjson": formatJSONL, ".json": formatJSONL,
}

const headBytes = 512

// extension returns the extension of a name, less that of its compression.
func extension(name string) string {
	name = strings.ToLower(name)
	for _, suffix := range []string{".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return path.Ext(name)
}

// binaryFormat returns the format that the flag or else the first bytes give, unless that is text.
func (s *Source) binaryFormat(head []byte) format {
	switch {
	case compressed.IsZip(head):
		return "" // the flag is about its members
	case s.options.format.isBinary():
		return s.options.format
	case s.options.format != "":
		return ""
	case isParquet(head):
		return formatParquet
	case arrowipc.IsFile(head) || arrowipc.IsStream(head):
		return formatArrow
	case avro.IsFile(head):
		return formatAvro
	}
	return ""
}

// isParquet tells the magic number from a header whose first column is named like it.
func isParquet(head []byte) bool {
	isControl := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }
	magic := bytes.HasPrefix(head, []byte("PAR1")) || bytes.HasPrefix(head, []byte("PARE"))
	firstLine, _, _ := bytes.Cut(head, []byte{'\n'})
	return magic && (len(head) == len("PAR1") || bytes.ContainsFunc(firstLine, isControl))
}

// loadFile reads what is needed of a regular file. Unless it is alone, it leaves a large one that must be spooled.
func (s *Source) loadFile(ctx context.Context, in *input, alone bool) error {
	size := in.file.version.size
	if size == 0 {
		return s.loadEmpty(in)
	}
	reader, err := in.file.open(ctx, s.meter)
	if err != nil {
		return err
	}
	head := make([]byte, min(size, headBytes))
	if _, err = reader.ReadAt(head, 0); err != nil {
		return in.file.explain(ctx, errors.Join(unreadable(in.name, err), reader.Close()))
	}
	found := s.binaryFormat(head)
	if found == formatParquet {
		return in.file.explain(ctx, s.loadParquet(ctx, in, reader))
	}
	defer reader.Close() //nolint:errcheck // it was only read
	switch {
	case !alone && (size > largeFileBytes || compressed.PoolBytes(head) > 0):
		return nil
	case found == formatArrow && arrowipc.IsFile(head) && in.file.store == nil:
		return in.file.explain(ctx, s.loadArrowFile(ctx, in, reader))
	}
	if remote, ok := reader.(blob.Prefetcher); ok {
		remote.Prefetch([]blob.Range{{Length: size}})
	}
	workers := 1
	if alone {
		workers = s.pool.Workers()
	}
	return in.file.explain(ctx, s.loadStream(ctx, in, io.NewSectionReader(reader, 0, size), workers))
}

func (s *Source) loadPipe(ctx context.Context, in *input) error {
	stream, done := readInterruptibly(ctx, in.name, in.stream, s.meter)
	defer done()
	return s.loadStream(ctx, in, stream, s.pool.Workers())
}

func (s *Source) loadStream(ctx context.Context, in *input, raw io.Reader, workers int) error {
	stream, done, err := compressed.Open(s.pool, in.name, bufio.NewReader(raw))
	if err != nil {
		return err
	}
	defer done()
	head, err := stream.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if len(head) == 0 || s.isBlankShard(in, head) {
		return s.loadEmpty(in)
	}
	found := s.binaryFormat(head)
	switch {
	case compressed.IsZip(head) || found == formatExcel:
		return s.loadZip(ctx, in, stream, workers)
	case found == formatAvro:
		return s.loadAvro(ctx, in, stream)
	case found == "":
		return s.loadText(ctx, in, stream, workers)
	case found == formatArrow && !arrowipc.IsFile(head):
		return s.loadArrowStream(ctx, in, stream)
	}
	kept, err := s.spool.Keep(stream)
	if err != nil {
		return err
	}
	if found == formatParquet {
		return s.loadKeptParquet(in, kept)
	}
	return errors.Join(s.loadArrowFile(ctx, in, kept), kept.Close())
}
