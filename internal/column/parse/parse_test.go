package parse_test

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"mergeinsert/internal/column/parse"
)

func TestEvidence(t *testing.T) {
	for text, want := range map[string]byte{"1,5": ',', "1.5": '.', "1.234,5": ',', "1,234,567": '.', "1,234": 0,
		"1.234": 0, "12": 0, "x": 0} {
		if got := parse.MarkOf(text); got != want {
			t.Errorf("MarkOf(%q) = %q", text, got)
		}
	}
	for text, want := range map[string]string{"13/01/2024": "dmy", "1/13/24 9:00": "mdy", "01/02/2024": "",
		"2024-01-13": ""} {
		if got := parse.OrderOf(text); got != want {
			t.Errorf("OrderOf(%q) = %q", text, got)
		}
	}
	if got, err := parse.ShapeOf("-01200.50", 0); err != nil ||
		got != (parse.Shape{Whole: 4, Scale: 2, LeadingZero: true}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzNumbers compares with the standard library, on the spellings that both read.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-1.50", "1e5", "123456789012345678901234567890.5", "0.30000000000000004",
		"4.9e-324", "00.10e+2", "0-", "7.25-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Trim(text, "0123456789.+-e") != "" || len(text) > 60 {
			return
		}
		plain := text
		if digits, trailing := strings.CutSuffix(text, "-"); trailing { // strconv does not know this spelling
			plain = "-" + digits
		}
		for _, bitSize := range []int{32, 64} {
			got, err := parse.Float(text, bitSize, '.')
			if want, wantErr := strconv.ParseFloat(plain, bitSize); err == nil &&
				(wantErr != nil || math.Float64bits(got) != math.Float64bits(want)) {
				t.Errorf("float%d %q: got %v, want %v, %v", bitSize, text, got, want, wantErr)
			}
		}
		if f, err := strconv.ParseFloat(text, 64); err != nil || f == 0 {
			return
		}
		want, _ := new(big.Rat).SetString(text)
		want.Mul(want, big.NewRat(1000, 1))
		fits := want.IsInt() && len(strings.TrimPrefix(want.Num().String(), "-")) <= 25
		if got, err := parse.Decimal(text, 25, 3, '.'); fits != (err == nil) ||
			fits && got.BigInt().Cmp(want.Num()) != 0 {
			t.Errorf("decimal %q: got %v, %v, want %v", text, got, err, want)
		}
	})
}
