package keyindex

import (
	"context"
	"slices"
	"strings"
)

// Scrub deletes every segment that may hold a key of a file which is no longer live, and indexes the live files of
// those segments again.
func (c *Catalog) Scrub(ctx context.Context) error {
	if c.listErr != nil {
		return c.listErr
	}
	clean := map[string]bool{}
	for _, key := range c.listing.definitions(c.table) {
		x := c.open(ctx, key, c.listing)
		for _, s := range x.segments {
			clean[s.name] = !slices.Contains(s.serves, notServed)
		}
		x.Close()
	}
	deleted := false
	for _, file := range c.listing {
		if clean[file.Name] || strings.HasSuffix(file.Name, markerSuffix) {
			continue
		}
		if err := c.table.Store.Delete(ctx, file.Name); err != nil {
			return err
		}
		deleted = true
	}
	if !deleted {
		return ctx.Err()
	}
	return Load(ctx, c.table).Update(ctx)
}
