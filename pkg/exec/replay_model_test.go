package exec_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"mergeinsert/internal/testkit/must"
)

// values is the columns a and b of a row or an event. One that an event lacks has no entry.
type values map[string]any

// change is one statement of a database. A move has two events.
type change struct {
	op        string
	sequence  int
	id, oldID int
	values    values
}

// logShape says what a random log has besides whole inserts and updates, and deletes.
type logShape struct{ partial, moves, truncates bool }

func randomLog(random *rand.Rand, shape logShape, keys, length int) (log []change) {
	live := map[int]bool{}
	for sequence := 1; len(log) < length; sequence += 1 + random.IntN(3) {
		c := change{op: "U", sequence: sequence, id: random.IntN(keys)}
		c.values = values{
			"a": []any{nil, 1, 2}[random.IntN(3)],
			"b": []any{nil, "x", fmt.Sprint("v", sequence)}[random.IntN(3)],
		}
		switch roll, other := random.IntN(100), random.IntN(keys); {
		case shape.truncates && random.IntN(length) < 2:
			c.op = "t"
			clear(live)
		case !live[c.id]:
			c.op, live[c.id] = "I", true
		case roll < 20:
			c.op, live[c.id] = "D", false
		case shape.moves && roll < 60 && !live[other]:
			c.op, c.oldID, c.id = "move", c.id, other
			live[c.oldID], live[c.id] = false, true
		}
		for _, column := range []string{"a", "b"} {
			if shape.partial && c.op != "I" && random.IntN(2) == 0 {
				delete(c.values, column)
			}
		}
		log = append(log, c)
	}
	return log
}

// position spells a sequence as PostgreSQL would, so that its text is out of order.
func position(sequence int) string { return fmt.Sprintf("%X/%X", sequence/40, sequence%40) }

// lines returns the events of a change, as JSON.
func (c change) lines() []string {
	line := func(op string, event values) string {
		event["op"], event["lsn"] = op, position(c.sequence)
		return string(must.Get(json.Marshal(event))) + "\n"
	}
	switch event := maps.Clone(c.values); c.op {
	case "t":
		return []string{line("t", values{})}
	case "D":
		return []string{line("D", values{"id": c.id})}
	case "move":
		event["id"] = c.id
		return []string{line("D", values{"id": c.oldID}), line("move", event)}
	default:
		event["id"] = c.id
		return []string{line(c.op, event)}
	}
}

type modelRow struct {
	id, sequence, from, to int
	values                 values
	isDeleted              bool
}

// replayModel applies changes one by one.
type replayModel struct {
	soft, history bool
	// tracked, if set, is the one column whose changes open a row.
	tracked string
	current map[int]*modelRow
	closed  []*modelRow
}

func (m *replayModel) apply(c change) {
	before := values{}
	switch c.op {
	case "t":
		for id := range m.current {
			m.delete(id, c.sequence)
		}
		return
	case "D":
		m.delete(c.id, c.sequence)
		return
	case "move":
		before = maps.Clone(m.current[c.oldID].values)
		m.delete(c.oldID, c.sequence)
	}
	old := m.current[c.id]
	if old != nil && c.op != "move" {
		before = maps.Clone(old.values)
	}
	maps.Copy(before, c.values)
	row := &modelRow{id: c.id, sequence: c.sequence, from: c.sequence, values: before}
	if old != nil && m.tracked != "" && old.values[m.tracked] == before[m.tracked] {
		row.from = old.from
	} else if old != nil && m.history {
		m.delete(c.id, c.sequence)
	}
	m.current[c.id] = row
}

func (m *replayModel) delete(id, sequence int) {
	row := m.current[id]
	if m.soft {
		row.isDeleted, row.sequence = true, sequence
		return
	}
	if m.history {
		row.to, m.closed = sequence, append(m.closed, row)
	}
	delete(m.current, id)
}

// columns are those that rows returns.
func (m *replayModel) columns() []string {
	columns := []string{"id", "a", "b", "lsn"}
	if m.soft {
		return append(columns, "gone")
	}
	if m.history {
		return append(columns, "valid_from", "valid_to", "is_current")
	}
	return columns
}

func (m *replayModel) rows() (rows []string) {
	for _, r := range slices.Concat(m.closed, slices.Collect(maps.Values(m.current))) {
		row := []any{r.id, r.values["a"], r.values["b"], position(r.sequence)}
		switch {
		case m.soft:
			row = append(row, r.isDeleted)
		case m.history && r.to == 0:
			row = append(row, position(r.from), nil, true)
		case m.history:
			row = append(row, position(r.from), position(r.to), false)
		}
		rows = append(rows, string(must.Get(json.Marshal(row))))
	}
	return rows
}

// deliver cuts a log into batches, each shuffled and with some changes repeated from earlier ones. Unless inOrder, the
// batches are random picks of the log.
func deliver(random *rand.Rand, log []change, batches int, inOrder bool) (texts []string) {
	log = slices.Clone(log)
	if !inOrder {
		random.Shuffle(len(log), func(i, j int) { log[i], log[j] = log[j], log[i] })
	}
	sent := 0
	for batch := range slices.Chunk(log, len(log)/batches+1) {
		sent += len(batch)
		var lines []string
		for _, c := range batch {
			lines = append(lines, c.lines()...)
			if random.IntN(4) == 0 {
				lines = append(lines, log[random.IntN(sent)].lines()...)
			}
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		texts = append(texts, strings.Join(lines, ""))
	}
	return texts
}
