package source

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/compressed"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/format/text"
	"mergeinsert/internal/format/xlsx"
	"mergeinsert/pkg/errs"
)

// loadZip reads a workbook, or else takes an archive for a folder whose files are the input's members.
func (s *Source) loadZip(ctx context.Context, in *input, stream io.Reader, workers int) error {
	kept, err := s.spool.Keep(stream)
	if err != nil {
		return err
	}
	defer kept.Close() //nolint:errcheck // it was only read
	archive, err := compressed.OpenZip(in.name, kept)
	switch {
	case err != nil:
		return err
	case xlsx.IsWorkbook(archive):
		return s.loadWorkbook(ctx, in, archive)
	case archive.Find("xl/workbook.bin") != nil || archive.Find("META-INF/manifest.xml") != nil:
		return errs.Data.Errorf("%s is an .xlsb or OpenDocument file; save it as .xlsx or CSV", in.name)
	case in.isMember:
		return errs.Data.Errorf("%s is an archive inside an archive; unpack the outer one", in.name)
	}
	byName := func(a, b *zip.File) int { return strings.Compare(a.Name, b.Name) }
	for _, file := range slices.SortedFunc(slices.Values(archive.Members), byName) {
		segments := strings.Split(path.Clean(strings.ReplaceAll(file.Name, `\`, "/")), "/")
		if file.FileInfo().IsDir() || slices.ContainsFunc(segments, reserved.IsHidden) {
			continue
		}
		member := &input{name: in.name + "/" + strings.Join(segments, "/"), file: in.file, isMember: true}
		member.folders = slices.Concat(in.folders, hive.Parse(segments[:len(segments)-1]))
		content, err := archive.Open(file)
		if err != nil {
			return err
		}
		if err := s.loadStream(ctx, member, content, workers); err != nil {
			return err
		}
		in.members = append(in.members, member)
	}
	if len(in.members) == 0 {
		return errs.Data.Errorf("%s has no files (names that start with _ or . are skipped)", in.name)
	}
	return nil
}

// withMembers returns inputs in which each archive has given way to its members.
func withMembers(inputs []*input) (flat []*input) {
	for _, in := range inputs {
		if in.members == nil {
			flat = append(flat, in)
		}
		flat = append(flat, in.members...)
	}
	return flat
}

func (s *Source) loadWorkbook(ctx context.Context, in *input, archive *compressed.Archive) error {
	book, err := xlsx.Open(archive)
	if err != nil {
		return err
	}
	name, visible := s.options.sheet, book.Visible()
	if name == "" {
		if len(visible) == 0 {
			return errs.Data.Errorf("%s has no visible sheet of cells; name a hidden one with --sheet", in.name)
		}
		name = visible[0]
		if len(visible) > 1 {
			s.warnOnce(ctx, fmt.Sprintf("only sheet %q of a workbook is read, and not %s; --sheet chooses one",
				name, names.List(visible[1:])))
		}
	}
	sheet, err := book.Sheet(ctx, name, s.spool)
	if err != nil {
		return err
	}
	defer sheet.Close()
	file, err := text.ReadSheet(ctx, in.name, sheet.Next, s.options.text, s.spool)
	if err != nil {
		return err
	}
	return s.describeText(in, file)
}
