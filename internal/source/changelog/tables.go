package changelog

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// tablePicker carries out --table. It is safe for concurrent use.
type tablePicker struct {
	// wanted is a name with as many of its qualifiers as the user gave. Empty takes any one table.
	wanted string

	mu     sync.Mutex
	picked string
	others map[string]bool
}

// picks reports whether the events of a table are wanted. Its name has parts such as the schema before it, which may
// be empty. It fails at the second table that is.
func (p *tablePicker) picks(parts ...string) (bool, error) {
	const mostOthers = 100
	name := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
	matches := p.wanted == "" || strings.HasSuffix(strings.ToLower("."+name), strings.ToLower("."+p.wanted))
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !matches && p.others == nil:
		p.others = map[string]bool{name: true}
	case !matches && len(p.others) < mostOthers:
		p.others[name] = true
	case !matches:
	case p.picked == "" || p.picked == name:
		p.picked = name
	default:
		return false, errs.Usage.Errorf("the log has events of both %q and %q; pick one with --table",
			min(p.picked, name), max(p.picked, name))
	}
	return matches, nil
}

// warnOfNoMatch points out a --table that may be mistyped. A poll can well have only the events of other tables.
func (p *tablePicker) warnOfNoMatch(ctx context.Context) {
	if p.picked == "" && len(p.others) > 0 {
		progress.Warnf(ctx, "the log has no events of --table %q, only those of %s",
			p.wanted, names.List(slices.Sorted(maps.Keys(p.others))))
	}
}
