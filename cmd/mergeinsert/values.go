package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
	"mergeinsert/pkg/plan"
)

// setter reads the values of a flag into their place.
type setter struct {
	set   func(text string) error
	arity arity
}

// arity says how many values a flag keeps.
type arity int

const (
	oneValue arity = iota
	repeatable
	// nameList is repeatable, and each value is a list of names.
	nameList
)

func into[T any](place *T, parse func(string) (T, error)) setter {
	return setter{func(text string) (err error) {
		*place, err = parse(text)
		return err
	}, oneValue}
}

// optional leaves the place nil unless the flag is given.
func optional[T any](place **T, parse func(string) (T, error)) setter {
	return into(place, func(text string) (*T, error) {
		v, err := parse(text)
		return &v, err
	})
}

func appended[T any](place *[]T, parse func(string) (T, error)) setter {
	return setter{func(text string) error {
		v, err := parse(text)
		*place = append(*place, v)
		return err
	}, repeatable}
}

// once is for a filter, which a second one must not silently replace.
func once(place *string) setter {
	return into(place, func(text string) (string, error) {
		if *place != "" {
			return "", errors.New("it is given twice; join the conditions with and")
		}
		return parseText(text)
	})
}

func listed(place *[]string) setter {
	return setter{func(text string) error {
		list, err := parseList(text)
		*place = append(*place, list...)
		return err
	}, nameList}
}

// listedTerms is listed for names among which are calls, such as bucket(16,id), whose commas separate nothing.
func listedTerms(place *[]string) setter {
	return setter{func(text string) error {
		list, err := parseList(text)
		for len(list) > 0 {
			n := 1
			if len(list) > 1 && isOpenCall(list[0]) && strings.HasSuffix(strings.TrimSpace(list[1]), ")") {
				n = 2
			}
			*place, list = append(*place, strings.Join(list[:n], ",")), list[n:]
		}
		return err
	}, nameList}
}

func isOpenCall(text string) bool { return strings.Count(text, "(") > strings.Count(text, ")") }

var errEmpty = errors.New("it is empty")

// parseText refuses the empty value that an unset shell variable leaves.
func parseText(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errEmpty
	}
	return text, nil
}

// parseDirectory finds a wrong name today, and not on the night when a merge first spills.
func parseDirectory(text string) (string, error) {
	if info, err := os.Stat(text); err != nil || !info.IsDir() {
		return "", errors.New("give a directory that exists")
	}
	return text, nil
}

func parseAnything(text string) (string, error) { return text, nil }

func parseList(text string) ([]string, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace = true
	records, err := reader.ReadAll()
	switch {
	case err != nil || len(records) > 1:
		return nil, errors.New(`separate names with commas, and quote odd ones as in CSV: 'id,"a,b"'`)
	case len(records) == 0:
		return nil, errEmpty
	case slices.Contains(records[0], ""):
		return nil, errors.New("a name in it is empty")
	}
	return records[0], nil
}

func parseMode[T ~string](modes []string, synonyms map[string]string) func(string) (T, error) {
	return func(text string) (T, error) {
		lower := strings.ToLower(text)
		if mode := cmp.Or(synonyms[lower], lower); slices.Contains(modes, mode) {
			return T(mode), nil
		}
		return "", errors.New(names.Hint(modes, text))
	}
}

func atLeast[N int | int64](least N) func(string) (N, error) {
	return func(text string) (N, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(least) {
			return 0, fmt.Errorf("give a whole number, %d or more", least)
		}
		return N(n), nil
	}
}

// parseCountOrAuto returns 0 for auto.
func parseCountOrAuto(text string) (int, error) {
	if text == "auto" {
		return 0, nil
	}
	n, err := atLeast(1)(text)
	return min(n, math.MaxInt32), err
}

// parseSize returns 1 for a size of nothing, since 0 stands for the default in every option.
func parseSize(text string) (int64, error) {
	const largest = 1 << 60
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || bytes > largest || strings.Contains(text, ",") { // 1,5GB would be read as 15GB
		return 0, errors.New("give a size such as 256KiB, 150MiB or 1.5GB")
	}
	return max(int64(bytes), 1), nil
}

// sizeFrom refuses a size below the least, which is what a forgotten unit gives.
func sizeFrom(least int64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		bytes, err := parseSize(text)
		if err == nil && bytes < least {
			return 0, fmt.Errorf("it must be at least %s; a number with no unit is bytes", size(least))
		}
		return bytes, err
	}
}

func parseDuration(text string) (time.Duration, error) {
	unit := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, unit = days+"h", 24
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > math.MaxInt64/unit {
		return 0, errors.New("give a time such as 30s, 12h or 7d")
	}
	return duration * unit, nil
}

func parseTime(text string) (time.Time, error) {
	micros, err := cast.ParseTimestamp(text, true, cast.Options{TruncateTimestamps: true})
	if err != nil {
		return time.Time{}, errors.New("give a time such as 2026-01-31, '2026-01-31 12:00' (both UTC) " +
			"or 2026-01-31T12:00:00+01:00")
	}
	return time.UnixMicro(micros).UTC(), nil
}

func parseSwitch(text string) (bool, error) {
	on, err := parse.Bool(text)
	if err != nil {
		return false, errors.New("give true or false")
	}
	return on, nil
}

func parseMaxDelete(text string) (plan.MaxDelete, error) {
	errForm := errors.New("give a number of rows, or a percentage from 0% to 100%")
	if number, ok := strings.CutSuffix(text, "%"); ok {
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
			return plan.MaxDelete{}, errForm
		}
		return plan.MaxDelete{Limit: percent, Percent: true}, nil
	}
	rows, err := atLeast[int64](0)(text)
	if err != nil {
		return plan.MaxDelete{}, errForm
	}
	return plan.MaxDelete{Limit: float64(rows)}, nil
}

func parseTxn(text string) (plan.Txn, error) {
	colon := strings.LastIndexByte(text, ':')
	version, err := atLeast[int64](0)(text[colon+1:])
	if colon <= 0 || err != nil {
		return plan.Txn{}, errors.New("give APP:N, a name and a whole number, such as nightly:20260131")
	}
	return plan.Txn{App: text[:colon], Version: version}, nil
}

// cutPair splits at the first equals sign that is not inside a quoted name.
func cutPair(text, form string) (name, value string, err error) {
	start := 0
	if text != "" && (text[0] == '"' || text[0] == '`') {
		start = strings.Index(text[1:], text[:1]) + 1
	}
	equals := strings.IndexByte(text[start:], '=')
	if equals >= 0 {
		name, value = strings.TrimSpace(text[:start+equals]), strings.TrimSpace(text[start+equals+1:])
	}
	if name == "" || value == "" {
		return "", "", fmt.Errorf("give %s", form)
	}
	return name, value, nil
}

// unquote takes the CSV quoting off one name.
func unquote(name string) string {
	if list, err := parseList(name); err == nil && len(list) == 1 {
		return list[0]
	}
	return name
}

func parseDerive(text string) (plan.Assignment, error) {
	name, value, err := cutPair(text, "NAME=EXPR")
	return plan.Assignment{Column: name, Value: value}, err
}

func parseRename(text string) (plan.Rename, error) {
	from, to, err := cutPair(text, "OLD=NEW")
	if err == nil && to[0] != '"' && strings.Contains(to, "=") {
		err = errors.New("give one OLD=NEW, and repeat the flag for more")
	}
	return plan.Rename{Old: unquote(from), New: unquote(to)}, err
}

func columnTypes(place *map[string]string) setter {
	return setter{func(text string) error {
		name, typeName, err := cutPair(text, "NAME=TYPE")
		if *place == nil {
			*place = map[string]string{}
		}
		(*place)[unquote(name)] = typeName
		return err
	}, repeatable}
}
