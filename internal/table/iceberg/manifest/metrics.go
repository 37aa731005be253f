package manifest

// Metrics are the statistics of a file. They stay encoded, since few are ever asked for.
type Metrics struct {
	Sizes, Values, Nulls, NaNs Counts
	Lower, Upper               Bounds
}

// Counts has a number for each of some field ids, as the items of an Avro array.
type Counts []byte

// With appends the number of a field.
func (c Counts) With(id int, count int64) Counts { return appendLongs(c, int64(id), count) }

// Of returns the number of a field, or Absent.
func (c Counts) Of(id int) int64 {
	for d := (decoder{data: c}); len(d.data) > 0; {
		if key, count := d.long(), d.long(); key == int64(id) {
			return count
		}
	}
	return Absent
}

func (c Counts) appendAvro(to []byte) []byte { return appendOptionalArray(to, countLongs(c)/2, c) }

func countLongs(encoded []byte) (count int) {
	for _, b := range encoded {
		count += int(^b >> 7)
	}
	return count
}

// Bounds has a bound (see Type.Encode) for each of some field ids, as the items of an Avro array.
type Bounds []byte

// With appends the bound of a field.
func (b Bounds) With(id int, bound []byte) Bounds {
	return appendBytes(appendLongs(b, int64(id)), bound)
}

// Of returns the bound of a field.
func (b Bounds) Of(id int) (bound []byte, ok bool) {
	for d := (decoder{data: b}); len(d.data) > 0; {
		if key, bound := d.long(), d.bytes(); key == int64(id) {
			return bound, true
		}
	}
	return nil, false
}

func (b Bounds) appendAvro(to []byte) []byte {
	count := 0
	for d := (decoder{data: b}); len(d.data) > 0; count++ {
		d.long()
		d.bytes()
	}
	return appendOptionalArray(to, count, b)
}

// Pack returns the metrics as text, for UnpackMetrics.
func (m *Metrics) Pack() string {
	parts := [...][]byte{m.Sizes, m.Values, m.Nulls, m.NaNs, m.Lower, m.Upper}
	var packed []byte
	for _, part := range parts {
		packed = appendBytes(packed, part)
	}
	return string(packed)
}

// UnpackMetrics returns no metrics for an empty text.
func UnpackMetrics(packed string) Metrics {
	d := decoder{data: []byte(packed)}
	return Metrics{d.bytes(), d.bytes(), d.bytes(), d.bytes(), d.bytes(), d.bytes()}
}

// emptied returns no metrics, in the memory of these.
func (m *Metrics) emptied() Metrics {
	return Metrics{m.Sizes[:0], m.Values[:0], m.Nulls[:0], m.NaNs[:0], m.Lower[:0], m.Upper[:0]}
}

// A pair with a null is left out.
func counts(into *Counts, keyID int64) binding {
	id, count := Absent, int64(Absent)
	return array(record(fields{keyID: integer(&id), keyID + 1: integer(&count)}), func() {
		if id != Absent && count != Absent {
			*into = into.With(id, count)
		}
		id, count = Absent, Absent
	})
}

func bounds(into *Bounds, keyID int64) binding {
	id, bound := Absent, []byte(nil)
	return array(record(fields{keyID: integer(&id), keyID + 1: bytesOf(&bound)}), func() {
		if id != Absent && bound != nil {
			*into = into.With(id, bound)
		}
		id, bound = Absent, nil
	})
}
