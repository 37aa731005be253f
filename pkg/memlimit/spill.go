package memlimit

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"mergeinsert/pkg/errs"
)

type quota struct{ live, written atomic.Int64 }

// Spilled returns all the bytes that were written to spill files.
func (p *Pool) Spilled() int64 { return p.disk.written.Load() }

// SpillFile is a temporary file whose bytes count against the temp limit until it is closed. The system removes
// it when it is closed or the process dies. It is safe for concurrent use.
type SpillFile struct {
	pool  *Pool
	name  string
	file  *os.File
	size  atomic.Int64
	close sync.Once
}

// CreateSpill makes an empty spill file. The name says who spills, in errors.
func (p *Pool) CreateSpill(name string) (*SpillFile, error) {
	file, err := createSelfDeleting(p.limits.TempDir)
	if err != nil {
		return nil, fmt.Errorf("%s cannot spill: %w; name a writable directory with --temp-dir", name, err)
	}
	return &SpillFile{pool: p, name: name, file: file}, nil
}

// Append writes data at the end of the file and returns where it starts.
func (f *SpillFile) Append(data []byte) (offset int64, err error) {
	n, disk, limits := int64(len(data)), &f.pool.disk, f.pool.limits
	if disk.live.Add(n) > limits.MaxTempDirSize {
		disk.live.Add(-n)
		return 0, errs.Limit.Errorf("%s needs more than %s of temporary disk space; "+
			"raise --max-temp-dir-size or --mem-pool-size",
			f.name, formatBytes(limits.MaxTempDirSize))
	}
	offset = f.size.Add(n) - n
	if _, err := f.file.WriteAt(data, offset); err != nil {
		return 0, fmt.Errorf("%s cannot spill to %s: %w; free some space or set --temp-dir", f.name, limits.TempDir,
			err)
	}
	disk.written.Add(n)
	return offset, nil
}

// ReadAt implements io.ReaderAt.
func (f *SpillFile) ReadAt(p []byte, offset int64) (int, error) { return f.file.ReadAt(p, offset) }

// Size returns the bytes appended so far.
func (f *SpillFile) Size() int64 { return f.size.Load() }

// Close removes the file and returns its bytes to the quota. Later calls do nothing.
func (f *SpillFile) Close() (err error) {
	f.close.Do(func() {
		f.pool.disk.live.Add(-f.size.Load())
		err = f.file.Close()
	})
	return err
}
