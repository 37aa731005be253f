package table

import (
	"reflect"
	"strings"
	"testing"
)

func TestProvenanceReadsBack(t *testing.T) {
	want := Provenance{Sources: []string{"a, b.csv"}, Clauses: []string{"update if a < 1"}, Message: "${x} \"y\"\n"}
	ours, sparks := &Commit{Parameters: map[string]string{}}, &Commit{Message: want.AsMessage(MarkPrefix + "7")}
	want.AddTo(ours)
	for _, commit := range []*Commit{ours, sparks} {
		if got := ProvenanceOf(commit); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v from %+v", got, commit)
		}
	}
	if strings.Contains(sparks.Message, "${") {
		t.Errorf("Spark would substitute in %s", sparks.Message)
	}
	foreign := &Commit{Message: MarkPrefix + "like words", Parameters: map[string]string{"sources": "3"}}
	if got := ProvenanceOf(foreign); !reflect.DeepEqual(got, Provenance{Message: foreign.Message}) {
		t.Errorf("another writer's commit gave %+v", got)
	}
}
