package render

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

type arrowWriter struct {
	ipc interface {
		Write(arrow.RecordBatch) error
		Close() error
	}
}

func (w arrowWriter) write(rows arrow.RecordBatch) error { return w.ipc.Write(rows) }
func (w arrowWriter) finish() error                      { return w.ipc.Close() }

// arrowStream writes Arrow's stream format, one byte late. Readers take a stream that stops between two messages for
// a whole one, and this one can only stop inside a message, whether the export fails or is killed.
type arrowStream struct {
	arrowWriter
	out  io.Writer
	held []byte
}

func (w *arrowStream) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	last := len(data) - 1
	joined := min(last, flushBytes)
	w.held = append(w.held, data[:joined]...)
	_, err := w.out.Write(w.held)
	if err == nil && joined < last {
		_, err = w.out.Write(data[joined:last])
	}
	if err != nil {
		return 0, err
	}
	w.held = append(w.held[:0], data[last])
	return len(data), nil
}

func (w *arrowStream) finish() error {
	if err := w.arrowWriter.finish(); err != nil {
		return err
	}
	_, err := w.out.Write(w.held)
	return err
}

func newArrow(out io.Writer, schema *arrow.Schema, options Options) (writer, error) {
	if !options.arrowFile {
		stream := &arrowStream{out: out}
		stream.ipc = ipc.NewWriter(stream, ipc.WithSchema(schema))
		return stream, nil
	}
	file, err := ipc.NewFileWriter(out, ipc.WithSchema(schema))
	if err != nil || !slices.ContainsFunc(schema.Fields(), holdsDictionary) {
		return arrowWriter{file}, err
	}
	pool, err := memlimit.NewPool(options.Limits)
	if err != nil {
		return nil, err
	}
	spool, err := pool.CreateSpill("Arrow export")
	if err != nil {
		return nil, err
	}
	return &dictionaryFile{
		file: file, spool: spool, stream: ipc.NewWriter(appender{spool}, ipc.WithSchema(schema)),
		memory: pool.Reserve("dictionaries of the Arrow export"),
	}, nil
}

func holdsDictionary(field arrow.Field) bool {
	switch dataType := field.Type.(type) {
	case arrow.ExtensionType:
		return holdsDictionary(arrow.Field{Type: dataType.StorageType()})
	case arrow.NestedType:
		return slices.ContainsFunc(dataType.Fields(), holdsDictionary)
	}
	return field.Type.ID() == arrow.DICTIONARY
}

type appender struct{ file *memlimit.SpillFile }

func (a appender) Write(data []byte) (int, error) {
	if _, err := a.file.Append(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// dictionaryFile writes Arrow's file format, which needs each whole dictionary before the first row. Batches wait
// in a spool while their dictionaries are joined.
type dictionaryFile struct {
	file         *ipc.FileWriter
	spool        *memlimit.SpillFile
	stream       *ipc.Writer
	memory       *memlimit.Reservation
	dictionaries []*dictionary // in the order in which mapDictionaries meets them
}

type dictionary struct {
	positions map[string]int32
	values    []arrow.Array
}

func (w *dictionaryFile) close() { _ = w.spool.Close() } // nothing in it is needed

func (w *dictionaryFile) write(rows arrow.RecordBatch) error {
	if _, err := mapDictionaries(rows, w.collect); err != nil {
		return err
	}
	return w.stream.Write(rows)
}

func (w *dictionaryFile) collect(i int, column *array.Dictionary) (arrow.ArrayData, error) {
	const overhead = 300 // of a map entry and an array of one value
	if i == len(w.dictionaries) {
		w.dictionaries = append(w.dictionaries, &dictionary{positions: map[string]int32{}})
	}
	d, values := w.dictionaries[i], column.Dictionary()
	for row := range values.Len() {
		text := string([]byte(values.ValueStr(row)))
		if _, known := d.positions[text]; known {
			continue
		}
		if err := w.memory.Grow(int64(overhead + 2*len(text))); err != nil {
			return nil, err
		}
		slice := array.NewSlice(values, int64(row), int64(row+1))
		value, err := array.Concatenate([]arrow.Array{slice}, memory.DefaultAllocator)
		if err != nil {
			return nil, err
		}
		d.positions[text], d.values = int32(len(d.values)), append(d.values, value)
	}
	indexType := column.DataType().(*arrow.DictionaryType).IndexType.(arrow.FixedWidthDataType)
	if bits := indexType.BitWidth(); bits < 32 && len(d.values) > 1<<bits>>signBits(indexType) {
		return nil, errs.Data.Errorf("a column has more values than its dictionary's %s can count; "+
			"export it with --stored-types", indexType)
	}
	return column.Data(), nil
}

func signBits(integer arrow.DataType) int {
	if arrow.IsSignedInteger(integer.ID()) {
		return 1
	}
	return 0
}

func (w *dictionaryFile) finish() error {
	if err := w.stream.Close(); err != nil {
		return err
	}
	spooled, err := ipc.NewReader(io.NewSectionReader(w.spool, 0, w.spool.Size()))
	if err != nil {
		return err
	}
	for spooled.Next() {
		rows, err := mapDictionaries(spooled.RecordBatch(), w.renumber)
		if err != nil {
			return err
		}
		if err := w.file.Write(rows); err != nil {
			return err
		}
	}
	if err := spooled.Err(); err != nil {
		return err
	}
	return w.file.Close()
}

// renumber points a column at the whole dictionary.
func (w *dictionaryFile) renumber(i int, column *array.Dictionary) (arrow.ArrayData, error) {
	d, own := w.dictionaries[i], column.Dictionary()
	if len(d.values) == 0 {
		return column.Data(), nil
	}
	if len(d.values) > 1 {
		whole, err := array.Concatenate(d.values, memory.DefaultAllocator)
		if err != nil {
			return nil, err
		}
		d.values = []arrow.Array{whole}
	}
	positions := make([]int32, max(own.Len(), 1)) // the index of a null is 0
	for row := range own.Len() {
		positions[row] = d.positions[own.ValueStr(row)]
	}
	return array.TransposeDictIndices(memory.DefaultAllocator, column.Data(), column.DataType(), column.DataType(),
		d.values[0].Data(), positions)
}

// mapDictionaries replaces every dictionary array in a batch, at any depth, counting them from 0.
func mapDictionaries(
	rows arrow.RecordBatch, replace func(int, *array.Dictionary) (arrow.ArrayData, error),
) (arrow.RecordBatch, error) {
	count := 0
	var visit func(data arrow.ArrayData) (arrow.ArrayData, error)
	visit = func(data arrow.ArrayData) (_ arrow.ArrayData, err error) {
		if !holdsDictionary(arrow.Field{Type: data.DataType()}) {
			return data, nil
		}
		if data.DataType().ID() == arrow.DICTIONARY {
			count++
			return replace(count-1, array.NewDictionaryData(data))
		}
		if len(data.Children()) == 0 {
			return nil, errs.Data.Errorf("an Arrow file cannot hold the type %s; export it with --stored-types",
				data.DataType())
		}
		children := slices.Clone(data.Children())
		for i := range children {
			children[i], err = visit(children[i])
			if err != nil {
				return nil, err
			}
		}
		return array.NewData(data.DataType(), data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
	}
	columns := make([]arrow.Array, rows.NumCols())
	for i, column := range rows.Columns() {
		data, err := visit(column.Data())
		if err != nil {
			return nil, err
		}
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(rows.Schema(), columns, rows.NumRows()), nil
}
