package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

// creation is a table that the catalog has given a place.
type creation struct {
	metadata *Metadata
	// isVisible says that the catalog could not stage the table, and so has created it, empty.
	isVisible bool
}

type createRequest struct {
	Name       string          `json:"name"`
	Location   string          `json:"location,omitempty"`
	Schema     json.RawMessage `json:"schema"`
	Spec       json.RawMessage `json:"partition-spec,omitempty"`
	Properties Properties      `json:"properties"`
	Stage      bool            `json:"stage-create"`
}

// Stage asks the catalog where to put a new table, whose metadata without snapshots is first. It returns the catalog
// whose Commit creates the table, and the staged metadata. If the table exists by now, the error is ErrLost.
func (r *REST) Stage(ctx context.Context, first []byte) (*REST, *Metadata, error) {
	draft, err := parseDocument(first)
	if err != nil {
		return nil, nil, err
	}
	request := createRequest{
		Name: r.name.Table, Schema: draft.Schemas[draft.SchemaID], Spec: draft.Specs[draft.SpecID], Stage: true,
		Properties: overlay(draft.Properties, Properties{"format-version": strconv.Itoa(draft.FormatVersion)}),
		Location:   r.service.users["table-location"],
	}
	var reply tableReply
	create := func() error {
		post := call{method: http.MethodPost, path: r.tablesPath(), body: request, changes: !request.Stage}
		err := r.service.call(ctx, post, &reply)
		if object.StatusOf(err) != http.StatusNotFound {
			return err
		}
		if err := r.createNamespace(ctx); err != nil {
			return err
		}
		return r.service.call(ctx, post, &reply)
	}
	err = create()
	if refusesStaging(err) {
		request.Stage = false
		err = create()
	}
	switch status := object.StatusOf(err); {
	case status == http.StatusConflict, isInDoubt(err) && r.exists(ctx):
		return nil, nil, ErrLost
	case status == http.StatusBadRequest && strings.Contains(strings.ToLower(err.Error()), "location"):
		return nil, nil, errs.Usage.Errorf("creating %s: %w; choose a place with "+
			"--catalog-property table-location=URL", r.name, err)
	case err != nil:
		return nil, nil, fmt.Errorf("creating %s: %w", r.name, err)
	}
	staged, err := r.metadataOf(reply)
	if err != nil {
		return nil, nil, err
	}
	// Some servers take no notice of stage-create.
	isVisible := !request.Stage || staged.Location != "" && r.exists(ctx)
	return &REST{r.service, r.name, &creation{staged, isVisible}}, staged, nil
}

func (r *REST) exists(ctx context.Context) bool {
	_, err := r.Peek(ctx)
	return err == nil
}

// refusesStaging recognises the catalogs, such as those of AWS, that can only create a table at once.
func refusesStaging(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return false
	}
	status := refused.failure.Status
	return status == http.StatusNotImplemented || status == http.StatusNotAcceptable ||
		status == http.StatusBadRequest && strings.Contains(strings.ToLower(refused.Error()), "stag")
}

// createNamespace makes each level that is missing. The user may have no right to those above the last.
func (r *REST) createNamespace(ctx context.Context) (err error) {
	for depth := range r.name.Namespace {
		body := map[string]any{"namespace": r.name.Namespace[:depth+1], "properties": Properties{}}
		err = r.service.call(ctx, call{method: http.MethodPost, path: r.namespacesPath(), body: body}, &struct{}{})
	}
	namespace := strings.Join(r.name.Namespace, ".")
	switch {
	case err == nil:
		progress.Warnf(ctx, "the catalog had no namespace %q, so it was created", namespace)
	case object.StatusOf(err) != http.StatusConflict:
		return fmt.Errorf("there is no namespace %q, and it could not be created: %w", namespace, err)
	}
	return nil
}

// prepareCreation gives the new table the id and the default properties that the catalog has chosen for it.
func (c *restCommit) prepareCreation() error {
	c.base, c.before = c.creation.metadata, &document{}
	staged, err := parseDocument(c.base.JSON)
	if err != nil {
		return err
	}
	c.after.UUID, c.after.Location = staged.UUID, staged.Location
	c.after.Properties = overlay(staged.Properties, c.after.Properties)
	if !c.creation.isVisible {
		return nil
	}
	c.before = staged
	if c.after.SchemaID != staged.SchemaID || c.after.SpecID != staged.SpecID ||
		!slices.Equal(staged.fieldIDs(), c.after.fieldIDs()) {
		return errs.Conflict.Errorf("the catalog has created %s, empty, with other field ids than it was given; "+
			"run the command again", c.name)
	}
	return nil
}

// fieldIDs returns every id in the current schema and partitioning, in an order that depends only on their shape.
func (d *document) fieldIDs() (ids []float64) {
	var visit func(key string, node any)
	visit = func(key string, node any) {
		switch node := node.(type) {
		case float64:
			if key == "id" || strings.HasSuffix(key, "-id") {
				ids = append(ids, node)
			}
		case []any:
			for _, item := range node {
				visit("", item)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(node)) {
				visit(key, node[key])
			}
		}
	}
	for _, text := range []json.RawMessage{d.Schemas[d.SchemaID], d.Specs[d.SpecID]} {
		var root struct{ Fields any }
		_ = json.Unmarshal(text, &root) // it was parsed once already
		visit("", root.Fields)
	}
	return ids
}
