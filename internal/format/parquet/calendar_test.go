package parquet

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func moment(text string) time.Time { return must.Get(time.Parse(time.DateTime, text)) }

// sparkFile holds one value, with statistics. Its footer has these of Spark's keys, each as key=value.
func sparkFile(kind string, stored time.Time, keys string) *File {
	timestamp := func(zoned bool, unit arrow.TimeUnit, v int64) *craftedFile {
		return craft(format.Int64, &format.TimestampType{IsAdjustedToUTC: zoned, Unit: parquetUnit(unit)}, 1,
			plainly(v))
	}
	day := value.FloorDiv(stored.Unix(), secondsInDay)
	file := map[string]*craftedFile{
		"date":   craft(format.Int32, &format.DateType{}, 1, plainly(int32(day))),
		"int96":  craft(format.Int96, nil, 1, plainly((stored.Unix()-day*secondsInDay)*1e9, int32(day+unixJulianDay))),
		"micros": timestamp(true, arrow.Microsecond, stored.UnixMicro()),
		"millis": timestamp(true, arrow.Millisecond, stored.UnixMilli()),
		"local":  timestamp(false, arrow.Microsecond, stored.UnixMicro()),
	}[kind]
	file.chunk().Statistics = format.Statistics{MinValue: file.body, MaxValue: file.body}
	for pair := range strings.FieldsSeq(keys) {
		key, text, _ := strings.Cut(pair, "=")
		file.meta.KeyValueMetadata = append(file.meta.KeyValueMetadata,
			format.KeyValue{Key: sparkKeyPrefix + key, Value: text})
	}
	return openData(file.bytes())
}

func firstMoment(f *File) string {
	column := must.Get(must.Get(f.Cursor([]int{0}, ReadOptions{})).Next(1)).Column(0)
	stored := column.Data().Buffers()[1].Bytes()
	if timestamp, ok := column.DataType().(*arrow.TimestampType); ok {
		return arrow.Timestamp(littleEndianInt(stored[:8])).ToTime(timestamp.Unit).Format(time.DateTime)
	}
	return arrow.Date32(littleEndianInt(stored[:4])).ToTime().Format(time.DateTime)
}

func TestOldDatesMeanWhatSparkShows(t *testing.T) {
	const legacy = "version=3.5.1 legacyDateTime= legacyINT96= "
	for _, test := range []struct{ kind, keys, stored, want string }{
		{"date", "", "1500-03-11 00:00:00", "1500-03-11 00:00:00"},
		{"date", "version=3.0.0", "1500-03-11 00:00:00", "1500-03-11 00:00:00"},
		{"date", "version=3.5.1 legacyINT96=", "1500-03-11 00:00:00", "1500-03-11 00:00:00"},
		{"date", "version=2.4.8", "1500-03-11 00:00:00", "1500-03-01 00:00:00"},
		{"date", legacy, "1500-03-10 00:00:00", "1500-03-01 00:00:00"}, // a leap day that only Julius had
		{"date", legacy, "0000-12-30 00:00:00", "0001-01-01 00:00:00"},
		{"date", legacy, "1582-10-14 00:00:00", "1582-10-04 00:00:00"},
		{"date", legacy, "1582-10-15 00:00:00", "1582-10-15 00:00:00"},
		{"int96", "version=3.0.3", "1500-03-11 12:00:00", "1500-03-01 12:00:00"},
		{"int96", "version=3.5.1 legacyDateTime=", "1500-03-11 12:00:00", "1500-03-11 12:00:00"},
		{"int96", legacy + "timeZone=America/Los_Angeles", "1800-01-01 08:00:00", "1800-01-01 07:52:58"},
		{"micros", legacy + "timeZone=Europe/Paris", "1899-06-01 00:00:00", "1899-06-01 00:50:39"},
		{"micros", legacy + "timeZone=Europe/Paris", "1900-06-01 00:00:00", "1900-06-01 00:00:00"},
		{"micros", legacy + "timeZone=GMT+08:00", "1582-10-14 17:00:00", "1582-10-14 17:00:00"},
		{"micros", legacy + "timeZone=Nowhere", "2020-01-01 00:00:00", "2020-01-01 00:00:00"},
		{"millis", legacy + "timeZone=UTC", "1582-10-14 17:00:00", "1582-10-04 17:00:00"},
		{"local", legacy, "1500-03-11 12:00:00", "1500-03-11 12:00:00"},
	} {
		f := sparkFile(test.kind, moment(test.stored), test.keys)
		if got := firstMoment(f); got != test.want {
			t.Errorf("%v: read %s", test, got)
		}
		if bounds := f.GroupBounds(0, []string{"v"}); test.stored != test.want &&
			(bounds.Min != nil || bounds.Max != nil) {
			t.Errorf("%v: the bounds are those of the stored value", test)
		}
		for _, validate := range []bool{false, true} {
			splice := wholeGroup(f)
			splice.Validate = validate
			out, _, err := trySplice(f.SchemaWithIDs(), splice, WriteOptions{})
			orFatal(t, err)
			ours := openData(out.Bytes())
			if got := firstMoment(ours); got != test.want {
				t.Errorf("%v: spliced as %s", test, got)
			}
			if version := string(ours.metadata[sparkVersionKey]); test.kind != "local" &&
				version < gregorianInt96Since {
				t.Errorf("%v: our file names the version %q", test, version)
			}
		}
	}
}

func TestAnOldTimeInAnUnknownZoneIsRefused(t *testing.T) {
	f := sparkFile("micros", moment("1800-01-01 00:00:00"), "version=2.4.8 timeZone=Nowhere")
	err := scanFile(f, []int{0}, ReadOptions{}, nil)
	if errs.KindOf(err) != errs.Data || !strings.Contains(fmt.Sprint(err), "unknown time zone Nowhere") {
		t.Errorf("got %v", err)
	}
}
