package thrift

import (
	"bytes"
	"errors"
	"testing"

	"mergeinsert/internal/testkit/must"
)

type sample struct {
	Small int32    `thrift:"1,required"`
	Other int32    `thrift:"2,required"`
	Large int64    `thrift:"4,required"`
	Names []string `thrift:"5,optional"`
	Far   bool     `thrift:"40,optional"`
}

func TestStructWritesWhatTheLibraryDoes(t *testing.T) {
	var s Struct
	s.Int32s(-1, 1<<30)
	s.Integer(4, KindInt64, -1<<40)
	want := must.Get(Marshal(&sample{Small: -1, Other: 1 << 30, Large: -1 << 40}))
	if got := s.End(); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestReaderSkipsWhatIsNotAskedFor(t *testing.T) {
	data := must.Get(Marshal(&sample{Small: 7, Large: -1 << 40, Names: []string{"a", "bc"}, Far: true}))
	read := func(data []byte) (large int64, far bool, err error) {
		r := NewReader(data)
		for id := range r.Fields() {
			switch id {
			case 4:
				large = r.Int64()
			case 40:
				far = r.Bool()
			}
		}
		return large, far, r.Err
	}
	if large, far, err := read(data); large != -1<<40 || !far || err != nil {
		t.Errorf("got %d, %v and %v", large, far, err)
	}
	for end := range data {
		if _, _, err := read(data[:end]); !errors.Is(err, ErrShort) {
			t.Errorf("the first %d bytes give %v", end, err)
		}
	}
}
