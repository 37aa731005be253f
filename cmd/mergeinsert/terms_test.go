package main

import (
	"slices"
	"testing"
)

func TestCommasInsideATransformSeparateNothing(t *testing.T) {
	for text, want := range map[string][]string{
		"day(ts),bucket(16, id),region": {"day(ts)", "bucket(16,id)", "region"},
		`"truncate(2,s)",a`:             {"truncate(2,s)", "a"},
		"size (mm,b":                    {"size (mm", "b"},
	} {
		var got []string
		if err := listedTerms(&got).set(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q and %v", text, got, err)
		}
	}
}
