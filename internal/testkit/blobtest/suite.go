package blobtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"mergeinsert/internal/blob"
)

// Conformance checks the contract of blob.Store. open returns a fresh, empty store.
func Conformance(t *testing.T, open func(t *testing.T) blob.Store) {
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"ReadsWhatWasWritten", suite.readsWhatWasWritten},
		{"MissingFiles", suite.missingFiles},
		{"OddNames", suite.oddNames},
		{"NamesThatLeaveTheRoot", suite.namesThatLeaveTheRoot},
		{"Puts", suite.puts},
		{"RaceToCreateOneName", suite.raceToCreateOneName},
		{"CopyFrom", suite.copyFrom},
		{"Abort", suite.abort},
		{"VolatileFilesAppearWhole", suite.volatileFilesAppearWhole},
		{"List", suite.list},
		{"Cancellation", suite.cancellation},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, t.Context(), open(t)}) })
	}
}

// Bytes returns so many bytes that depend only on the seed.
func Bytes(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

type suite struct {
	*testing.T
	ctx   context.Context
	store blob.Store
}

func (s suite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) wantError(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func (s suite) start(name string, data []byte) blob.Writer {
	s.Helper()
	writer, err := s.store.Create(s.ctx, name)
	s.ok(err)
	for piece := range slices.Chunk(data, 700_001) {
		_, err = writer.Write(piece)
		s.ok(err)
	}
	return writer
}

func (s suite) write(name string, data []byte) {
	s.Helper()
	s.ok(s.start(name, data).Close())
	s.ok(s.store.Sync(s.ctx))
}

func (s suite) wantFile(name string, want []byte) {
	s.Helper()
	got, err := blob.ReadFile(s.ctx, s.store, name, 1<<30)
	s.ok(err)
	if !bytes.Equal(got, want) {
		s.Fatalf("%s has %d bytes that differ from the %d written", name, len(got), len(want))
	}
}

func (s suite) wantListing(folder string, options blob.ListOptions, want ...string) {
	s.Helper()
	var got []string
	s.ok(s.store.List(s.ctx, folder, options, func(info blob.Info) error {
		got = append(got, info.Name)
		return nil
	}))
	if options.AnyOrder {
		slices.Sort(got)
	}
	if !slices.Equal(got, want) {
		s.Errorf("List(%q, %+v) = %q, want %q", folder, options, got, want)
	}
}

func (s suite) readsWhatWasWritten() {
	for _, size := range []int{0, 1, 70_000, 11 << 20} {
		name, data := fmt.Sprint("a/b/", size), Bytes(1, size)
		s.write(name, data)
		s.wantFile(name, data)
		info, err := s.store.Stat(s.ctx, name)
		if err != nil || info.Name != name || info.Size != int64(size) || info.Modified.IsZero() {
			s.Errorf("Stat(%s) = %+v, %v", name, info, err)
		}
		for _, told := range []int64{int64(size), blob.UnknownSize} {
			s.readRanges(name, told, data)
		}
	}
	if _, err := blob.ReadFile(s.ctx, s.store, "a/b/70000", 69_999); err == nil {
		s.Error("ReadFile read past its limit")
	}
}

func (s suite) readRanges(name string, told int64, data []byte) {
	reader, err := s.store.Open(s.ctx, name, told)
	s.ok(err)
	if reader.Size() != int64(len(data)) {
		s.Errorf("%s: Size = %d", name, reader.Size())
	}
	var group sync.WaitGroup
	for _, offset := range []int{0, len(data) / 3, max(len(data)-10, 0), len(data)} {
		group.Go(func() {
			got, want := make([]byte, 1000), data[offset:min(offset+1000, len(data))]
			n, err := reader.ReadAt(got, int64(offset))
			if !bytes.Equal(got[:n], want) || (n < len(got) && err != io.EOF) || (n == len(got) && err != nil) {
				s.Errorf("%s: ReadAt(%d) = %d, %v; want %d bytes", name, offset, n, err, len(want))
			}
		})
	}
	group.Wait()
	s.ok(reader.Close())
}

func (s suite) missingFiles() {
	for range 2 { // before and after the root exists
		_, err := s.store.Open(s.ctx, "no/file", blob.UnknownSize)
		s.wantError("Open", err, fs.ErrNotExist)
		// Told the size, a store may find out only when it reads.
		reader, err := s.store.Open(s.ctx, "no/file", 10)
		if err == nil {
			_, err = reader.ReadAt(make([]byte, 5), 0)
			s.ok(reader.Close())
		}
		s.wantError("Open with a size", err, fs.ErrNotExist)
		_, err = s.store.Stat(s.ctx, "no/file")
		s.wantError("Stat", err, fs.ErrNotExist)
		s.ok(s.store.Delete(s.ctx, "no/file"))
		s.wantListing("no", blob.ListOptions{})
		s.ok(s.store.Put(s.ctx, "other", strings.NewReader("x")))
	}
	s.ok(s.store.Delete(s.ctx, "other"))
	s.wantListing("", blob.ListOptions{Recursive: true})
}

func (s suite) oddNames() {
	for _, name := range []string{"p=x y/f", "p=x%20y/f", "p=a+b&c/f", "p=é名/f#1", "p=../f", "..f"} {
		s.write(name, []byte(name))
		s.wantFile(name, []byte(name))
		s.wantListing("", blob.ListOptions{Recursive: true}, name)
		s.ok(s.store.Delete(s.ctx, name))
	}
}

func (s suite) namesThatLeaveTheRoot() {
	for _, name := range []string{"../x", "a/../../x", "/x", "..", "a\x00b"} {
		_, openErr := s.store.Open(s.ctx, name, blob.UnknownSize)
		_, createErr := s.store.Create(s.ctx, name)
		_, volatileErr := s.store.CreateVolatile(s.ctx, name)
		_, statErr := s.store.Stat(s.ctx, name)
		for call, err := range []error{
			openErr, createErr, volatileErr, statErr,
			s.store.Put(s.ctx, name, strings.NewReader("x")),
			s.store.PutIfAbsent(s.ctx, name, strings.NewReader("x")),
			s.store.Delete(s.ctx, name),
			s.store.List(s.ctx, name, blob.ListOptions{}, func(blob.Info) error { return nil }),
		} {
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				s.Errorf("call %d with %q: got %v, want a refusal", call, name, err)
			}
		}
	}
}

func (s suite) puts() {
	data := strings.NewReader("first")
	s.ok(s.store.PutIfAbsent(s.ctx, "log/0", data))
	s.wantError("the same bytes again", s.store.PutIfAbsent(s.ctx, "log/0", data), fs.ErrExist)
	s.wantError("other bytes", s.store.PutIfAbsent(s.ctx, "log/0", strings.NewReader("second")), fs.ErrExist)
	s.ok(s.store.PutIfAbsent(s.ctx, "log/1", data))
	s.wantFile("log/0", []byte("first"))
	s.wantFile("log/1", []byte("first"))
	for _, text := range []string{"a long hint", "short", ""} {
		s.ok(s.store.Put(s.ctx, "log/hint", strings.NewReader(text)))
		s.wantFile("log/hint", []byte(text))
	}
	s.wantListing("log", blob.ListOptions{}, "log/0", "log/1", "log/hint")
}

func (s suite) raceToCreateOneName() {
	const names, writers, size = 10, 8, 20_000
	// The races run side by side, since some servers make each loser wait for a second.
	var outcomes [names][writers]error
	var group sync.WaitGroup
	for race := range names {
		for writer := range writers {
			group.Go(func() {
				data := bytes.NewReader(Bytes(byte(writer), size))
				outcomes[race][writer] = s.store.PutIfAbsent(s.ctx, fmt.Sprint("race", race, "/commit"), data)
			})
		}
	}
	group.Wait()
	for race := range names {
		name, results := fmt.Sprint("race", race, "/commit"), outcomes[race][:]
		winner := slices.Index(results, nil)
		for writer, err := range results {
			if writer != winner {
				s.wantError("a loser", err, fs.ErrExist)
			}
		}
		s.wantFile(name, Bytes(byte(winner), size))
	}
}

func (s suite) copyFrom() {
	data := Bytes(2, 13<<20)
	s.write("from", data)
	stored, err := s.store.Open(s.ctx, "from", int64(len(data)))
	s.ok(err)
	defer func() { s.ok(stored.Close()) }()
	for i, from := range []blob.Reader{stored, blob.FromBytes(data)} {
		name, want := fmt.Sprint("to", i), []byte("head")
		writer := s.start(name, want)
		for _, span := range [][2]int64{{7, 100}, {107, 0}, {1001, 12 << 20}, {3, 5}} {
			s.ok(writer.CopyFrom(from, blob.Range{Offset: span[0], Length: span[1]}))
			_, err := writer.Write([]byte("|"))
			s.ok(err)
			want = append(append(want, data[span[0]:][:span[1]]...), '|')
		}
		s.ok(writer.Close())
		s.ok(s.store.Sync(s.ctx))
		s.wantFile(name, want)

		writer = s.start("past", nil)
		err := writer.CopyFrom(from, blob.Range{Offset: from.Size() - 1, Length: 2})
		s.wantError("a copy past the end", err, io.ErrUnexpectedEOF)
		writer.Abort()
	}
}

func (s suite) abort() {
	for _, size := range []int{10, 11 << 20} {
		cancelled := s
		ctx, cancel := context.WithCancel(s.ctx)
		cancelled.ctx = ctx
		writer := cancelled.start("a/aborted", Bytes(3, size))
		cancel()
		writer.Abort()
		writer.Abort()
	}
	writer := s.start("kept", []byte("x"))
	s.ok(writer.Close())
	writer.Abort()
	s.ok(s.start("deleted", []byte("x")).Close())
	s.ok(s.store.Delete(s.ctx, "deleted"))
	s.ok(s.store.Sync(s.ctx))
	s.wantListing("", blob.ListOptions{Recursive: true}, "kept")
}

func (s suite) volatileFilesAppearWhole() {
	for _, name := range []string{"v/aborted", "v/kept"} {
		writer, err := s.store.CreateVolatile(s.ctx, name)
		s.ok(err)
		_, err = writer.Write([]byte("abc"))
		s.ok(err)
		_, err = s.store.Stat(s.ctx, name)
		s.wantError("Stat before Close", err, fs.ErrNotExist)
		if name == "v/kept" {
			s.ok(writer.Close())
		}
		writer.Abort()
	}
	s.wantFile("v/kept", []byte("abc"))
	s.wantListing("v", blob.ListOptions{}, "v/kept")
}

func (s suite) list() {
	all := []string{"a-1", "a.txt", "a/b/c", "a/d", "a/e", "a0", "ab/f"}
	for _, name := range slices.Backward(all) {
		s.write(name, []byte(name))
	}
	s.wantListing("", blob.ListOptions{Recursive: true}, all...)
	s.wantListing("", blob.ListOptions{NamesOnly: true}, "a-1", "a.txt", "a0")
	s.wantListing("a", blob.ListOptions{}, "a/d", "a/e")
	s.wantListing("a/", blob.ListOptions{Recursive: true}, "a/b/c", "a/d", "a/e")
	s.wantListing("a", blob.ListOptions{After: "a/d"}, "a/e")
	s.wantListing("", blob.ListOptions{Recursive: true, After: "a/c"}, all[3:]...)
	s.wantListing("", blob.ListOptions{Recursive: true, AnyOrder: true}, all...)
	s.wantListing("", blob.ListOptions{Recursive: true, Prefix: "ab"}, "ab/f")
	s.wantListing("", blob.ListOptions{Prefix: "a/"})
	s.wantListing("a", blob.ListOptions{Prefix: "a/d"}, "a/d")
	for stop, want := range map[error]error{fs.SkipAll: nil, ErrInjected: ErrInjected} {
		visits := 0
		err := s.store.List(s.ctx, "a", blob.ListOptions{Recursive: true}, func(info blob.Info) error {
			visits++
			if info.Size != int64(len(info.Name)) || info.Modified.IsZero() {
				s.Errorf("listed %+v", info)
			}
			return stop
		})
		if !errors.Is(err, want) || visits != 1 {
			s.Errorf("a visit that returns %v: %d visits, then %v", stop, visits, err)
		}
	}
}

func (s suite) cancellation() {
	s.write("file", []byte("x"))
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	_, err := blob.ReadFile(ctx, s.store, "file", 10)
	s.wantError("ReadFile", err, context.Canceled)
	s.wantError("PutIfAbsent", s.store.PutIfAbsent(ctx, "new", strings.NewReader("x")), context.Canceled)
	err = s.store.List(ctx, "", blob.ListOptions{}, func(blob.Info) error { return nil })
	s.wantError("List", err, context.Canceled)
	s.wantListing("", blob.ListOptions{}, "file")
}
