package blobtest

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"mergeinsert/internal/blob"
)

// ErrInjected is the error of a call that was made to fail.
var ErrInjected = errors.New("injected storage failure")

// Fault is the way in which a call fails.
type Fault int

// The faults.
const (
	// FailOnce refuses the call.
	FailOnce Fault = iota
	// LoseReply lets a put, delete, sync or close take effect and then reports a failure. It refuses other calls.
	LoseReply
	// Crash refuses the call and all later ones, and makes Abort do nothing, as if the process had died.
	Crash
	// CrashAfter is LoseReply for the call, and Crash from then on.
	CrashAfter
)

// Faulty is a store that fails one call. Calls to its readers and writers count too.
type Faulty struct {
	blob.Store
	at    int64
	fault Fault
	calls atomic.Int64
	// instead, if set, runs before the call, which then does not fail.
	instead func()
}

// FailCall returns a store whose call number n, counted from 0, fails. With a negative n it only counts.
func FailCall(store blob.Store, n int, fault Fault) *Faulty {
	return &Faulty{Store: store, at: int64(n), fault: fault}
}

// BeforeCall returns a store that runs event, such as a rival writer or a cancellation, before its call number n.
func BeforeCall(store blob.Store, n int, event func()) *Faulty {
	return &Faulty{Store: store, at: int64(n), instead: event}
}

// Calls returns the number of calls so far.
func (f *Faulty) Calls() int { return int(f.calls.Load()) }

// Fired reports whether the failing call was reached. A test raises n until it is not.
func (f *Faulty) Fired() bool { return f.at >= 0 && f.calls.Load() > f.at }

func (f *Faulty) crashed() bool { return f.Fired() && (f.fault == Crash || f.fault == CrashAfter) }

// call runs, or fails, an operation; lasting says that it may take effect although it reports a failure.
func (f *Faulty) call(lasting bool, operation func() error) error {
	switch n := f.calls.Add(1) - 1; {
	case n == f.at && f.instead != nil:
		f.instead()
	case n == f.at && lasting && (f.fault == LoseReply || f.fault == CrashAfter):
		_ = operation()
		return ErrInjected
	case n == f.at, n > f.at && f.crashed():
		return ErrInjected
	}
	return operation()
}

// Open implements blob.Store.
func (f *Faulty) Open(ctx context.Context, name string, size int64) (reader blob.Reader, err error) {
	err = f.call(false, func() error { reader, err = f.Store.Open(ctx, name, size); return err })
	if err != nil {
		return nil, err
	}
	return &faultyReader{reader, f}, nil
}

// Create implements blob.Store.
func (f *Faulty) Create(ctx context.Context, name string) (blob.Writer, error) {
	return f.create(ctx, name, f.Store.Create)
}

// CreateVolatile implements blob.Store.
func (f *Faulty) CreateVolatile(ctx context.Context, name string) (blob.Writer, error) {
	return f.create(ctx, name, f.Store.CreateVolatile)
}

func (f *Faulty) create(
	ctx context.Context, name string, create func(context.Context, string) (blob.Writer, error),
) (writer blob.Writer, err error) {
	err = f.call(false, func() error { writer, err = create(ctx, name); return err })
	if err != nil {
		return nil, err
	}
	return &faultyWriter{writer, f}, nil
}

// Sync implements blob.Store.
func (f *Faulty) Sync(ctx context.Context) error {
	return f.call(true, func() error { return f.Store.Sync(ctx) })
}

// PutIfAbsent implements blob.Store.
func (f *Faulty) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	return f.call(true, func() error { return f.Store.PutIfAbsent(ctx, name, data) })
}

// Put implements blob.Store.
func (f *Faulty) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	return f.call(true, func() error { return f.Store.Put(ctx, name, data) })
}

// Stat implements blob.Store.
func (f *Faulty) Stat(ctx context.Context, name string) (info blob.Info, err error) {
	err = f.call(false, func() error { info, err = f.Store.Stat(ctx, name); return err })
	return info, err
}

// List implements blob.Store.
func (f *Faulty) List(ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error) error {
	return f.call(false, func() error { return f.Store.List(ctx, folder, options, visit) })
}

// Delete implements blob.Store.
func (f *Faulty) Delete(ctx context.Context, name string) error {
	return f.call(true, func() error { return f.Store.Delete(ctx, name) })
}

type faultyReader struct {
	blob.Reader
	faulty *Faulty
}

func (r *faultyReader) ReadAt(p []byte, offset int64) (n int, err error) {
	err = r.faulty.call(false, func() error { n, err = r.Reader.ReadAt(p, offset); return err })
	return n, err
}

type faultyWriter struct {
	writer blob.Writer
	faulty *Faulty
}

func (w *faultyWriter) Write(p []byte) (n int, err error) {
	err = w.faulty.call(false, func() error { n, err = w.writer.Write(p); return err })
	return n, err
}

func (w *faultyWriter) CopyFrom(from blob.Reader, span blob.Range) error {
	return w.faulty.call(false, func() error { return w.writer.CopyFrom(from, span) })
}

func (w *faultyWriter) Close() error { return w.faulty.call(true, w.writer.Close) }

func (w *faultyWriter) Abort() {
	if !w.faulty.crashed() {
		w.writer.Abort()
	}
}
