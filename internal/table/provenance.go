package table

import (
	"encoding/json"
	"strings"
)

// Provenance is what a commit records of the command that made it, for the history.
type Provenance struct {
	Sources []string `json:"sources,omitempty"`
	Clauses []string `json:"clauses,omitempty"`
	Message string   `json:"message,omitempty"`
}

// MarkPrefix starts the message of a commit that another engine wrote for us.
const MarkPrefix = "mergeinsert-"

// AddTo records the provenance in a commit that has parameters.
func (p Provenance) AddTo(commit *Commit) {
	commit.Parameters["sources"], commit.Parameters["clauses"] = compactJSON(p.Sources), compactJSON(p.Clauses)
	commit.Message = p.Message
}

// AsMessage is for an engine that lets us set only the message of its commit. The mark is MarkPrefix and one word.
func (p Provenance) AsMessage(mark string) string {
	// Spark would take ${name} for a variable.
	return mark + " " + strings.ReplaceAll(compactJSON(p), "${", `\u0024{`)
}

// ProvenanceOf reads what AddTo or AsMessage recorded. Of another writer's commit it has only the message.
func ProvenanceOf(commit *Commit) (p Provenance) {
	mark, rest, _ := strings.Cut(commit.Message, " ")
	if strings.HasPrefix(mark, MarkPrefix) && commit.Parameters["sources"] == "" &&
		json.Unmarshal([]byte(rest), &p) == nil {
		return p
	}
	// A parameter that is absent, or that means something else to its writer, gives no list.
	_ = json.Unmarshal([]byte(commit.Parameters["sources"]), &p.Sources)
	_ = json.Unmarshal([]byte(commit.Parameters["clauses"]), &p.Clauses)
	p.Message = commit.Message
	return p
}

func compactJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // conditions have < and >
	_ = encoder.Encode(value)    // strings always encode
	return strings.TrimSpace(text.String())
}
