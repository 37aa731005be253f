package changelog

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/source"
	"mergeinsert/pkg/errs"
)

// dmsOp is what DMS calls the column of the operation.
const dmsOp = "Op"

// dms is the source.Labeller of the files that AWS DMS writes to S3. They lie in SCHEMA/TABLE/, perhaps in folders by
// date. Those of the full load are named like LOAD00000001.csv, and those of the changes by their time, like
// 20260102-030405678.csv. An event's sequence is that time, or 0, and then its row.
type dms struct {
	target *target
	tables tablePicker
	// hasChanges says that a file is not of the full load.
	hasChanges atomic.Bool
}

func openDMS(ctx context.Context, t *target, open OpenSource) (*Log, error) {
	d := &dms{target: t, tables: tablePicker{wanted: t.request.Log.Table}}
	spec := t.request.Source
	spec.Delimiter, spec.UnionColumns = cmp.Or(spec.Delimiter, ","), true
	if len(spec.NullText) == 0 {
		spec.NullText = []string{"NULL"} // the default of CsvNullValue
	}
	from, err := open(spec, source.Reading{Labeller: d})
	d.tables.warnOfNoMatch(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.deleteOldKeys(ctx, from); err != nil {
		from.Close()
		return nil, err
	}
	return &Log{Source: from, Op: OpColumn, Sequence: []string{PositionColumn, OrderColumn}}, nil
}

func (d *dms) Wants(name string) (bool, error) {
	folders := strings.Split(path.Dir(filepath.ToSlash(name)), "/")
	for len(folders) > 1 && strings.Trim(folders[len(folders)-1], "0123456789-_") == "" { // a date
		folders = folders[:len(folders)-1]
	}
	parts := slices.DeleteFunc(folders[max(len(folders)-2, 0):], func(part string) bool { return part == "." })
	if len(parts) > 0 && strings.HasPrefix(parts[len(parts)-1], "awsdms_") { // DMS's own control tables
		return false, nil
	}
	if picked, err := d.tables.picks(parts...); !picked {
		return false, err
	}
	_, err := dmsPosition(name)
	return true, err
}

// dmsPosition returns the digits of the time in the name of a file, or "0" for one of the full load.
func dmsPosition(name string) (string, error) {
	const toTheSecond, mostDigits = len("20260102030405"), 18
	stem, _, _ := strings.Cut(path.Base(filepath.ToSlash(name)), ".")
	if strings.HasPrefix(stem, "LOAD") {
		return "0", nil
	}
	digits := strings.Replace(stem, "-", "", 1)
	if len(digits) < toTheSecond || len(digits) > mostDigits || strings.Trim(digits, "0123456789") != "" {
		return "", errs.Location{File: name}.Attach(errs.Data.Errorf(
			"%s is not named as DMS names its files, like LOAD00000001.csv or 20260102-030405678.csv, so its place "+
				"in the log is unknown; for other files, use --op-column and --sequence-by", name))
	}
	return digits + strings.Repeat("0", mostDigits-len(digits)), nil
}

// knownColumns returns the names for text without a header: those given, or else the table's own, in order.
func (d *dms) knownColumns(given []string) (known []string) {
	if len(given) > 0 && strings.EqualFold(given[0], dmsOp) {
		return given[1:]
	}
	request := d.target.request
	if len(given) > 0 || d.target.table == nil || len(request.Exclude) > 0 {
		return given
	}
	for _, field := range d.target.table.Schema.Arrow().Fields() {
		if !d.target.isAdded(field.Name) {
			known = append(known, d.target.logName(field.Name))
		}
	}
	return known
}

// HasHeader looks for the header that the setting AddColumnName writes.
func (d *dms) HasHeader(name string, head []byte, given []string) (bool, error) {
	first := string(bytes.Trim(head[:max(bytes.IndexAny(head, ",;|\t\r\n"), 0)], "\ufeff\""))
	position, err := dmsPosition(name)
	if known := d.knownColumns(given); position == "0" && !strings.EqualFold(first, dmsOp) {
		if len(known) > 0 {
			return strings.EqualFold(first, known[0]), nil
		}
		return d.namesKey(head), nil
	}
	return strings.EqualFold(first, dmsOp), err
}

// namesKey reports whether the first line has the names of the key, which tells a header where no other is known.
func (d *dms) namesKey(head []byte) bool {
	line, _, _ := strings.Cut(string(head), "\n")
	cells := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(",;|\t\r\"\ufeff", r) })
	return slices.ContainsFunc(d.target.key, func(name string) bool { return names.Find(cells, name) >= 0 })
}

func (d *dms) Label(name string, columns, firstRow, given []string) (source.Labels, error) {
	position, err := dmsPosition(name)
	if err == nil && firstRow != nil {
		columns, err = d.nameFields(firstRow, given, position == "0")
	}
	if err != nil {
		return source.Labels{}, err
	}
	if position != "0" {
		d.hasChanges.Store(true)
	}
	labels := source.Labels{Names: columns, RowNumber: OrderColumn}
	labels.Constants = []hive.Folder{{Key: PositionColumn, Value: position}}
	switch op := names.Find(columns, dmsOp); {
	case op == 0 || op > 0 && columns[op] == dmsOp:
		columns[op] = OpColumn
	case position == "0":
		labels.Constants = append(labels.Constants, hive.Folder{Key: OpColumn, Value: Upsert.String()})
	default:
		return labels, errs.Data.Errorf("the file has no column %q, which DMS writes in each file of changes", dmsOp)
	}
	return labels, nil
}

// nameFields names the fields of text without a header. A file from before a column was added has fewer of them.
func (d *dms) nameFields(firstRow, given []string, isFullLoad bool) ([]string, error) {
	known, fields := d.knownColumns(given), len(firstRow)
	if len(known) == 0 {
		return nil, errs.Usage.Errorf("the file has no header; name the columns of its table, in order, with --header")
	}
	if !isFullLoad || firstRow[0] == "I" && fields > len(known) { // as with the setting IncludeOpForFullLoad
		known = slices.Concat([]string{dmsOp}, known)
	}
	if fields > len(known) || fields < len(known) && len(given) == 0 {
		return nil, errs.Data.Errorf("the rows have %d fields, where %d are expected (%s); name all the columns "+
			"of the table, in order, with --header", fields, len(known), names.List(known))
	}
	return slices.Clone(known[:fields]), nil
}
