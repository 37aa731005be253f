package changelog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/source"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// readIDs returns the first column of each event of a log.
func readIDs(t *testing.T, format plan.LogFormat, content []byte) (ids []string, _ error) {
	pool := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, Threads: 2}))
	request := plan.Request{On: []string{"id"}, Log: &plan.ChangeLog{Format: format}}
	request.Source = plan.Source{Paths: []string{"-"}, Stdin: bytes.NewReader(content)}
	log, err := Open(t.Context(), request, nil, func(spec plan.Source, how source.Reading) (*source.Source, error) {
		return how.Open(t.Context(), pool, stores.Opener{}, spec)
	})
	if err != nil {
		return nil, err
	}
	defer log.Source.Close()
	rows := must.Get(log.Source.Bind(t.Context(), source.Binding{}))
	for part := range rows.Parts() {
		cursor := must.Get(rows.Cursor(t.Context(), part, []int{0}, false))
		for values, err := cursor.Next(1000); !errors.Is(err, io.EOF); values, err = cursor.Next(1000) {
			for row := range int(must.Get(values, err).NumRows()) {
				ids = append(ids, batch.Format(values.Column(0), row))
			}
		}
		cursor.Close()
	}
	return ids, nil
}

// walLog writes transactions of some sizes. ends has, for each, its end in the log and the changes up to there.
func walLog(version int, sizes []int) (log []byte, ends [][2]int) {
	id, padding := 0, strings.Repeat(`é\"`, 40)
	for i, size := range sizes {
		if version == 1 {
			log = fmt.Appendf(log, `{"nextlsn":"0/%X","change":[`, i+1)
		} else {
			log = fmt.Appendf(log, `{"action":"B","nextlsn":"0/%X"}`+"\n", i+1)
		}
		for change := range size {
			id++
			if version == 1 {
				log = fmt.Appendf(log, `%s{"kind":"insert","columnnames":["id","v"],"columnvalues":[%d,"%s"]}`,
					","[:min(change, 1)], id, padding)
			} else {
				log = fmt.Appendf(log, `{"action":"I","columns":[{"name":"id","value":%d},{"name":"v","value":"%s"}]}`+
					"\n", id, padding)
			}
		}
		log = append(log, map[int]string{1: "]}", 2: `{"action":"C"}`}[version]...)
		log, ends = append(log, '\n'), append(ends, [2]int{len(log), id})
	}
	return log, ends
}

func TestOnlyWholeTransactionsAreRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for version := 1; version <= 2; version++ {
		for _, sizes := range [][]int{{1, 0, 2}, {3, 6000, 1, 2500, 2500, 2}} { // the large ones span chunks
			log, ends := walLog(version, sizes)
			for try := range 12 {
				size := len(log) - min(try, 1)*random.IntN(len(log))
				var want []string
				for _, end := range ends {
					for end[0] <= size && len(want) < end[1] {
						want = append(want, fmt.Sprint(len(want)+1))
					}
				}
				if got, err := readIDs(t, plan.LogWal2JSON, log[:size]); err != nil || !slices.Equal(got, want) {
					t.Fatalf("version %d, cut at %d: %d events (%v), want %d", version, size, len(got), err, len(want))
				}
			}
		}
	}
}

func TestErrorsNameTheFirstBadLine(t *testing.T) {
	for format, line := range map[plan.LogFormat]string{
		plan.LogDebezium: `{"after":{"id":1},"source":{"lsn":1},"op":"c"}`,
		plan.LogWal2JSON: `{"action":"I","lsn":"0/1","columns":[{"name":"id","value":1}]}`,
	} {
		good := strings.Repeat(line+"\n", 30_000)
		_, err := readIDs(t, format, []byte(good+"{oops}\n"+good+"{oops}\n"))
		if err == nil || errs.KindOf(err) != errs.Data || errs.LocationOf(err).Line != 30_001 {
			t.Errorf("%s: %v", format, err)
		}
	}
}
