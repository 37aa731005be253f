// Package turns keeps a writer that lost a race from losing every one. The loser leaves a ticket in the dataset;
// writers wait for older tickets before they start. Tickets are advice: they expire, any failure to read or write
// one is ignored, and no commit depends on them for its safety.
package turns

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"path"
	"strings"
	"time"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
)

const (
	folder = reserved.Private + "/turns"
	// A ticket is named by when it was taken, in nanoseconds, for how many milliseconds it holds, and by chance.
	nameFormat = "%020d-%d-%s"
	// slack is added to each expected turn, for a machine that is busy.
	slack = 500 * time.Millisecond
)

// Ticket is a place in the queue of one dataset.
type Ticket struct {
	store blob.Store
	name  string
	taken time.Time
}

// NewTicket returns a ticket that is not in the queue yet.
func NewTicket(store blob.Store) *Ticket { return &Ticket{store: store} }

// Take joins the queue, or renews the place in it, for work that takes about so long.
func (t *Ticket) Take(ctx context.Context, work time.Duration) {
	if t.name == "" {
		t.taken = time.Now()
	}
	holds := time.Since(t.taken) + time.Duration(t.ahead(ctx)+2)*(2*work+slack)
	name := path.Join(folder, fmt.Sprintf(nameFormat, t.taken.UnixNano(), holds.Milliseconds(), rand.Text()))
	_ = t.store.Put(ctx, name, strings.NewReader(""))
	t.Return(ctx)
	t.name = name
}

// Wait returns when no live ticket is ahead of this one, or at the deadline, and reports whether it had to wait.
func (t *Ticket) Wait(ctx context.Context, deadline time.Time) (waited bool) {
	for pause := 2 * time.Millisecond; t.ahead(ctx) > 0 && time.Until(deadline) > 0; pause = min(pause*5/4, slack/8) {
		waited = true
		if Pause(ctx, min(pause, time.Until(deadline))) != nil {
			break
		}
	}
	return waited
}

// ahead counts the live tickets that are older than this one, and clears the expired ones away.
func (t *Ticket) ahead(ctx context.Context) (count int) {
	_ = t.store.List(ctx, folder, blob.ListOptions{NamesOnly: true}, func(file blob.Info) error {
		isTicket, expired := inspect(file.Name)
		if !isTicket || file.Name == t.name {
			return nil
		}
		if expired {
			_ = t.store.Delete(ctx, file.Name)
		} else if t.name == "" || file.Name < t.name {
			count++
		}
		return nil
	})
	return count
}

// IsExpired reports whether a name in the store is that of a ticket whose time is over.
func IsExpired(name string) bool {
	_, expired := inspect(name)
	return expired
}

func inspect(name string) (isTicket, expired bool) {
	var taken, holds int64
	var chance string
	if _, err := fmt.Sscanf(name, folder+"/"+nameFormat, &taken, &holds, &chance); err != nil {
		return false, false
	}
	// One from a clock that is far ahead would hold every writer up until then.
	return true, time.Since(time.Unix(0, taken)).Abs().Milliseconds() > holds
}

// Return leaves the queue, also when the context is cancelled.
func (t *Ticket) Return(ctx context.Context) {
	if t.name != "" {
		_ = t.store.Delete(context.WithoutCancel(ctx), t.name)
		t.name = ""
	}
}

// Pause waits for a random time of at most limit, so that rivals fall out of step.
func Pause(ctx context.Context, limit time.Duration) error {
	return parallel.Sleep(ctx, mathrand.N(max(limit, 1)))
}

// Backoff pauses for up to 2^step milliseconds, and at most 32.
func Backoff(ctx context.Context, step int) {
	_ = Pause(ctx, time.Millisecond<<min(step, 5)) // the caller's next request reports a cancellation
}
