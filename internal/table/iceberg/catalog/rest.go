package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
)

// REST is the catalog of one table that a service keeps.
type REST struct {
	service *Service
	name    Name
	// creation is set if this value is the result of Stage.
	creation *creation
}

// Table returns the catalog of a table, which need not exist.
func (s *Service) Table(name Name) *REST { return &REST{service: s, name: name} }

// tableReply is the answer to a load, a creation or a commit.
type tableReply struct {
	MetadataLocation string `json:"metadata-location"`
	Metadata         json.RawMessage
	grant
}

func (r *REST) namespacesPath() string {
	return strings.TrimLeft(strings.Trim(r.service.properties["prefix"], "/")+"/namespaces", "/")
}

func (r *REST) tablesPath() string {
	levels := make([]string, len(r.name.Namespace))
	for i, level := range r.name.Namespace {
		levels[i] = escapeSegment(level)
	}
	separator := cmp.Or(r.service.properties["namespace-separator"], "%1F")
	return r.namespacesPath() + "/" + strings.Join(levels, separator) + "/tables"
}

func (r *REST) tablePath() string { return r.tablesPath() + "/" + escapeSegment(r.name.Table) }

// Load implements Catalog.
func (r *REST) Load(ctx context.Context) (*Metadata, error) { return r.load(ctx, "") }

// Peek is Load without the snapshots that no branch or tag is at.
func (r *REST) Peek(ctx context.Context) (*Metadata, error) { return r.load(ctx, "?snapshots=refs") }

func (r *REST) load(ctx context.Context, query string) (*Metadata, error) {
	var reply tableReply
	err := r.service.call(ctx, call{method: http.MethodGet, path: r.tablePath() + query}, &reply)
	if object.StatusOf(err) == http.StatusNotFound {
		return nil, errs.Usage.Errorf("%w at %s in the catalog at %s", table.ErrNoTable, r.name, r.service.url)
	} else if err != nil {
		return nil, err
	}
	if strings.EqualFold(overlay(r.service.properties, reply.Config)["scan-planning-mode"], "server") {
		return nil, errs.Unsupported.Errorf("the catalog allows only server-side scan planning of %s "+
			"(scan-planning-mode), which is not supported", r.name)
	}
	return r.metadataOf(reply)
}

func (r *REST) metadataOf(reply tableReply) (*Metadata, error) {
	var head struct{ Location string }
	if err := json.Unmarshal(reply.Metadata, &head); err != nil || head.Location == "" {
		return nil, errs.Data.Errorf("the catalog at %s sent no usable metadata for %s", r.service.url, r.name)
	}
	r.service.noteSecrets(reply.Config)
	return &Metadata{
		JSON: reply.Metadata, Location: reply.MetadataLocation, Root: strings.TrimRight(head.Location, "/"),
		grant: reply.grant,
	}, nil
}

// Commit implements Catalog. It sends what differs between base and next, on condition that the table's main branch,
// schema and partitioning are still those of base. A new table must have been staged.
func (r *REST) Commit(ctx context.Context, base *Metadata, next []byte) (*Metadata, error) {
	c := &restCommit{REST: r, base: base, next: next}
	if err := errors.Join(c.prepare(), ctx.Err()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	return c.run(ctx)
}

// restCommit is one commit on its way.
type restCommit struct {
	*REST
	base *Metadata
	next []byte
	// before is empty if the commit creates the table.
	before, after *document
	request       commitRequest
}

func (c *restCommit) prepare() (err error) {
	c.after, err = parseDocument(c.next)
	switch {
	case err != nil:
	case c.base != nil:
		c.before, err = parseDocument(c.base.JSON)
	case c.creation == nil:
		err = fmt.Errorf("the creation of %s was not staged", c.name)
	default:
		err = c.prepareCreation()
	}
	if err == nil {
		c.request = requestBetween(c.before, c.after)
		c.request.Identifier.Namespace, c.request.Identifier.Name = c.name.Namespace, c.name.Table
	}
	return err
}

// run repeats a request whose fate is in doubt. That is safe, since the requirements let only one of them land.
func (c *restCommit) run(ctx context.Context) (*Metadata, error) {
	post := call{
		method: http.MethodPost, path: c.tablePath(), body: c.request, tableToken: c.base.grant.Config["token"],
		changes: true,
	}
	var doubt error
	for try := 1; ; try++ {
		var reply tableReply
		err := c.service.call(ctx, post, &reply)
		if err == nil {
			return c.recorded(reply), nil
		}
		if isInDoubt(err) || ctx.Err() != nil {
			doubt = err
		}
		// A proxy may have repeated the request, so even a conflict can be with our own commit.
		now, state := c.ask(ctx)
		status := object.StatusOf(err)
		switch {
		case state == landed:
			return c.recorded(tableReply{MetadataLocation: now.Location, Metadata: now.JSON}), nil
		case status == http.StatusConflict && now == nil && state == untraceable:
			return nil, unknownOutcome("the change to "+c.name.String(), err)
		case doubt != nil && state == overtaken:
			return nil, ErrLost
		case doubt != nil && (state != open || try == mostCommitTries):
			return nil, unknownOutcome("the change to "+c.name.String(), doubt)
		case doubt != nil:
			turns.Backoff(ctx, try+2)
		case status == http.StatusConflict, status == http.StatusNotFound && state == overtaken:
			return nil, ErrLost
		// A commit to another branch takes our sequence number, which some servers call a bad request.
		case status == http.StatusBadRequest && now != nil && now.Location != c.base.Location:
			return nil, ErrLost
		default:
			return nil, fmt.Errorf("committing to %s: %w", c.name, err)
		}
	}
}

// ask finds out what has become of the commit. It returns no metadata if there is no table, or no answer.
func (c *restCommit) ask(ctx context.Context) (*Metadata, fate) {
	now, err := c.Load(ctx)
	if errors.Is(err, table.ErrNoTable) {
		return nil, fateOf(c.before, c.after, &document{})
	} else if err != nil {
		return nil, untraceable
	}
	current, err := parseDocument(now.JSON)
	if err != nil {
		return nil, untraceable
	}
	return now, fateOf(c.before, c.after, current)
}

// recorded returns the metadata of a commit that has landed: the catalog's, unless that is of a later commit already.
func (c *restCommit) recorded(reply tableReply) *Metadata {
	m := &Metadata{JSON: c.next, Root: c.base.Root, grant: c.base.grant}
	if told, err := parseDocument(reply.Metadata); err == nil && told.main() == c.after.main() {
		m.JSON, m.Location = reply.Metadata, reply.MetadataLocation
	} else if sent, err := parseDocument(c.next); err == nil && sent.UUID != c.after.UUID {
		m.JSON = []byte(strings.Replace(string(c.next), sent.UUID, c.after.UUID, 1))
	}
	return m
}
