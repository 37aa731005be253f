package delta

import (
	"bytes"
	"io"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/memlimit"
)

const stagedInMemory = 2 << 20

// stagedFile gathers a log file, which the store takes whole: in memory while it is small, then in a spill file. It
// is a blob.Writer, and keeps its first error.
type stagedFile struct {
	pool   *memlimit.Pool
	buffer []byte
	spill  *memlimit.SpillFile
	err    error
}

func (f *stagedFile) append(data []byte) {
	f.buffer = append(f.buffer, data...)
	if len(f.buffer) > stagedInMemory {
		f.flush()
	}
}

func (f *stagedFile) flush() {
	if f.spill == nil && f.err == nil {
		f.spill, f.err = f.pool.CreateSpill("the log")
	}
	if f.err == nil {
		_, f.err = f.spill.Append(f.buffer)
	}
	f.buffer = f.buffer[:0]
}

func (f *stagedFile) Write(data []byte) (int, error) {
	f.append(data)
	return len(data), f.err
}

func (f *stagedFile) CopyFrom(from blob.Reader, span blob.Range) error {
	_, err := io.Copy(f, io.NewSectionReader(from, span.Offset, span.Length))
	return err
}

func (f *stagedFile) Close() error { return f.err }

// Abort frees the file.
func (f *stagedFile) Abort() {
	if f.spill != nil {
		_ = f.spill.Close() // nothing is lost with a spill file
	}
}

// content returns all that was written.
func (f *stagedFile) content() (*io.SectionReader, error) {
	if f.spill == nil {
		return io.NewSectionReader(bytes.NewReader(f.buffer), 0, int64(len(f.buffer))), f.err
	}
	f.flush()
	return io.NewSectionReader(f.spill, 0, f.spill.Size()), f.err
}
