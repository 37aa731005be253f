package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
)

// Commit implements Catalog, by creating the next vN.metadata.json if that is absent.
func (d *Directory) Commit(ctx context.Context, base *Metadata, next []byte) (*Metadata, error) {
	content, suffix, err := encodeFile(next)
	if err != nil {
		return nil, err
	}
	m := &Metadata{JSON: next, number: 1, seen: time.Now()}
	if base == nil {
		err = d.checkEmpty(ctx)
	} else {
		m.number, err = base.number+1, d.checkCurrent(ctx, base)
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	m.file = blob.Info{Name: versionName(m.number, suffix), Size: int64(len(content))}
	m.Location = d.urlOf(m.file.Name)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	if err := d.put(ctx, m.file.Name, content); err != nil {
		return nil, err
	}
	if err := d.checkFollows(ctx, base, m); err != nil {
		return nil, err
	}
	defer d.deleteUnlogged(ctx, base, m)
	if err := d.writeHint(ctx, m.number, suffix); err != nil {
		progress.Warnf(ctx, "%s is committed, but readers that trust %s will not see it until the next commit: %v",
			m.file.Name, HintName, err)
	}
	return m, nil
}

// checkEmpty is needed because the name v1 is free again once that version has expired.
func (d *Directory) checkEmpty(ctx context.Context) error {
	found, err := d.list(ctx, "")
	if err == nil && (exists(found.newest.file) || len(found.ofCatalog) > 0) {
		return ErrLost
	}
	return err
}

// checkCurrent sees to what a create-if-absent cannot: the next name is also free if a rival spelled it otherwise, if
// it has expired, or if the table was deleted or made anew.
func (d *Directory) checkCurrent(ctx context.Context, base *Metadata) error {
	if base.ReadOnly != nil {
		return base.ReadOnly
	}
	if d.trusts(base) {
		return nil
	}
	files, err := d.stat(ctx, append([]string{base.file.Name}, spellings(base.number+1)...))
	if err == nil && (!isSameFile(base.file, files[0]) || slices.ContainsFunc(files[1:], exists)) {
		return ErrLost
	}
	return err
}

// trusts reports whether a version was the latest so recently that no round trip need be spent on seeing it again.
// A purge waits for longer than this before it frees any name.
func (d *Directory) trusts(base *Metadata) bool {
	return d.mayTrust(base) && time.Since(base.seen) < trustedFor
}

const trustedFor = 5 * time.Second

func (d *Directory) mayTrust(base *Metadata) bool {
	return d.store.Traits().Slow() &&
		!bytes.Contains(base.JSON, []byte(deleteProperty)) && !bytes.Contains(base.JSON, []byte(codecProperty))
}

// AwaitWriters returns once no writer takes it on trust that a version which has been replaced is still there.
func (d *Directory) AwaitWriters(ctx context.Context, replaced *Metadata) error {
	if !d.mayTrust(replaced) {
		return nil
	}
	progress.From(ctx).Phase("waiting for other writers", 0)
	return turns.Pause(ctx, 2*trustedFor)
}

// checkFollows makes sure that a put took the next name, and not one that was used and freed in the meantime. Old
// versions are deleted from the oldest on, so only a missing base leaves that in doubt.
func (d *Directory) checkFollows(ctx context.Context, base, put *Metadata) error {
	if base == nil || d.trusts(base) {
		return nil
	}
	if _, err := d.store.Stat(ctx, base.file.Name); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	found, err := d.list(ctx, "")
	if err == nil && found.newest.number == put.number {
		return nil
	}
	err = errors.Join(err, d.read(ctx, &found.newest))
	var documents [3]*document
	for i, m := range []*Metadata{base, put, &found.newest} {
		if err == nil {
			documents[i], err = parseDocument(m.JSON)
		}
	}
	if err != nil {
		return unknownOutcome(put.file.Name, err)
	}
	switch fateOf(documents[0], documents[1], documents[2]) {
	case landed:
		return nil
	case untraceable:
		if !d.cameAfterNext(ctx, put) {
			return unknownOutcome(put.file.Name, errors.New("the versions around it have been deleted"))
		}
	}
	_ = d.store.Delete(ctx, put.file.Name) // no reader looks that far back
	return ErrLost
}

// cameAfterNext reports whether a version that is not the newest was certainly put after the one that follows it. Had
// it come first, it would be the older, and would not outlive that one.
func (d *Directory) cameAfterNext(ctx context.Context, put *Metadata) bool {
	next, err := d.stat(ctx, spellings(put.number+1))
	if err != nil {
		return false
	}
	ours, err := d.store.Stat(ctx, put.file.Name)
	isNotOlder := func(file blob.Info) bool { return exists(file) && !file.Modified.Before(ours.Modified) }
	if err != nil || slices.ContainsFunc(next, isNotOlder) {
		return false
	}
	found, err := ReadFile(ctx, d.store, put.file.Name) // another late writer may have taken the name in turn
	return err == nil && bytes.Equal(found, put.JSON)
}

// deleteUnlogged deletes the versions that have left the metadata log, if the table asks for that. A later commit
// takes any that it fails to.
func (d *Directory) deleteUnlogged(ctx context.Context, base, next *Metadata) {
	var enabled string
	var before, after []loggedFile
	if base == nil || !readField(next.JSON, deleteProperty, &enabled) || !strings.EqualFold(enabled, "true") ||
		!readField(base.JSON, "metadata-log", &before) || !readField(next.JSON, "metadata-log", &after) {
		return
	}
	var unlogged []string
	for _, entry := range before {
		if slices.Contains(after, entry) {
			break
		}
		if name := Folder + "/" + path.Base(entry.File); IsMetadataFile(name) {
			unlogged = append(unlogged, name)
		}
	}
	if len(unlogged) == 0 {
		return
	}
	older, err := d.versionsBefore(ctx, unlogged[0])
	if err != nil {
		return
	}
	for _, name := range append(older, unlogged...) {
		if d.store.Delete(ctx, name) != nil {
			return
		}
	}
}

// versionsBefore returns the versions that are left before one, from the oldest on. They must go first: one that
// outlived the next would look like the latest to a writer that had read it.
func (d *Directory) versionsBefore(ctx context.Context, name string) (older []string, _ error) {
	first := numberOf(name)
	files, err := d.stat(ctx, spellings(first-1))
	if err != nil || !slices.ContainsFunc(files, exists) {
		return nil, err
	}
	err = d.store.List(ctx, Folder, blob.ListOptions{NamesOnly: true, AnyOrder: true}, func(file blob.Info) error {
		if number, ofCatalog, ok := parseName(file.Name); ok && !ofCatalog && number < first {
			older = append(older, file.Name)
		}
		return nil
	})
	slices.SortFunc(older, func(a, b string) int { return cmp.Compare(numberOf(a), numberOf(b)) })
	return older, err
}

// isSameFile compares as much as is known of a file with what it is now.
func isSameFile(known, now blob.Info) bool {
	switch {
	case !exists(now), known.Size > 0 && known.Size != now.Size:
		return false
	case now.ETag != "":
		return known.ETag == "" || known.ETag == now.ETag
	}
	return known.Modified.IsZero() || known.Modified.Equal(now.Modified)
}

func (d *Directory) put(ctx context.Context, name string, content []byte) error {
	late, inFlight := d.store.Traits().LateWrites, false
	for try := 1; ; try++ {
		putErr := d.store.PutIfAbsent(ctx, name, bytes.NewReader(content))
		if putErr == nil {
			return nil
		}
		// The name may be taken by our own put, which a client repeated when its reply was lost.
		taken := errors.Is(putErr, fs.ErrExist)
		refused := errors.Is(putErr, fs.ErrPermission) || errs.KindOf(putErr) != errs.IO
		inFlight = inFlight || late && !taken && !refused
		if taken && !late {
			return ErrLost
		}
		found, err := d.readBack(ctx, name)
		missing := errors.Is(err, fs.ErrNotExist)
		switch {
		case err == nil && !bytes.Equal(found, content):
			return ErrLost
		case err == nil:
			if !late {
				progress.Warnf(ctx, "%s is committed, but may not survive a power failure: %v", name, putErr)
			}
			return nil
		case missing && errors.Is(putErr, fs.ErrNotExist) && try < mostCommitTries: // a vacuum took the temporary file
		case (missing || refused) && !inFlight && !taken:
			return fmt.Errorf("committing %s: %w", name, putErr)
		case !missing || try == mostCommitTries:
			return unknownOutcome(name, putErr)
		}
		// A request that seemed to fail can still arrive. Only a put that takes the name settles it.
		turns.Backoff(ctx, try+2)
	}
}

func unknownOutcome(what string, cause error) error {
	return errs.UnknownOutcome.Errorf("%s may or may not have been committed: %w; "+
		"look at history, or run again with --txn", what, cause)
}

func (d *Directory) readBack(ctx context.Context, name string) ([]byte, error) {
	for try := 1; ; try++ {
		found, err := blob.ReadFile(ctx, d.store, name, mostMetadataBytes)
		if err == nil || errors.Is(err, fs.ErrNotExist) || errs.KindOf(err) != errs.IO || try == mostCommitTries {
			return found, err
		}
		turns.Backoff(ctx, try+2)
	}
}

// writeHint looks again after each write, as it may have replaced the hint of a later commit. Some readers take the
// hint at its word.
func (d *Directory) writeHint(ctx context.Context, number int64, suffix string) error {
	for ; ; number++ {
		if err := d.store.Put(ctx, HintName, strings.NewReader(strconv.FormatInt(number, 10))); err != nil {
			return err
		}
		if _, err := d.store.Stat(ctx, versionName(number+1, suffix)); err != nil {
			return nil
		}
	}
}

// readField decodes the value of the first field of a name, at any depth. It spares each commit the parsing of every
// snapshot. Inside a text the quotes would be escaped, so nothing there is taken for a name.
func readField(metadata []byte, name string, into any) bool {
	quoted := []byte(strconv.Quote(name))
	at := bytes.Index(metadata, quoted)
	if at < 0 {
		return false
	}
	value, isField := bytes.CutPrefix(bytes.TrimSpace(metadata[at+len(quoted):]), []byte(":"))
	return isField && json.NewDecoder(bytes.NewReader(value)).Decode(into) == nil
}
