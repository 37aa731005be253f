package blob

import (
	"context"
	"io"
	"sync/atomic"
)

// Meter counts the traffic of the stores that share it. Only object stores make requests.
type Meter struct{ BytesRead, BytesWritten, Requests atomic.Int64 }

// SelfMetering is a store whose traffic differs from its callers' reads and writes.
type SelfMetering interface {
	WithMeter(meter *Meter) Store
}

// Metered returns a store that counts the traffic of another.
func Metered(store Store, meter *Meter) Store {
	if meter == nil {
		return store
	}
	if own, ok := store.(SelfMetering); ok {
		return own.WithMeter(meter)
	}
	return &meteredStore{store, meter}
}

type meteredStore struct {
	Store
	meter *Meter
}

func (s *meteredStore) Open(ctx context.Context, name string, size int64) (Reader, error) {
	reader, err := s.Store.Open(ctx, name, size)
	if err != nil {
		return nil, err
	}
	return &meteredReader{reader, s.meter}, nil
}

func (s *meteredStore) Create(ctx context.Context, name string) (Writer, error) {
	return s.writer(s.Store.Create(ctx, name))
}

func (s *meteredStore) CreateVolatile(ctx context.Context, name string) (Writer, error) {
	return s.writer(s.Store.CreateVolatile(ctx, name))
}

func (s *meteredStore) writer(writer Writer, err error) (Writer, error) {
	if err != nil {
		return nil, err
	}
	return &meteredWriter{writer, s.meter}, nil
}

func (s *meteredStore) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	defer s.countPut(data)
	return s.Store.PutIfAbsent(ctx, name, data)
}

func (s *meteredStore) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	defer s.countPut(data)
	return s.Store.Put(ctx, name, data)
}

func (s *meteredStore) countPut(data io.Seeker) {
	if consumed, err := data.Seek(0, io.SeekCurrent); err == nil {
		s.meter.BytesWritten.Add(consumed)
	}
}

type meteredReader struct {
	Reader
	meter *Meter
}

func (r *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(p, offset)
	r.meter.BytesRead.Add(int64(n))
	return n, err
}

type meteredWriter struct {
	Writer
	meter *Meter
}

func (w *meteredWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.meter.BytesWritten.Add(int64(n))
	return n, err
}

func (w *meteredWriter) CopyFrom(from Reader, span Range) error {
	// The store must see its own reader to copy without memory.
	for metered, ok := from.(*meteredReader); ok; metered, ok = from.(*meteredReader) {
		metered.meter.BytesRead.Add(span.Length)
		from = metered.Reader
	}
	if err := w.Writer.CopyFrom(from, span); err != nil {
		return err
	}
	w.meter.BytesWritten.Add(span.Length)
	return nil
}
