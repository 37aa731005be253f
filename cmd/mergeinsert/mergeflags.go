package main

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/plan"
)

// addMergeFlags defines the flags of merge and explain, and returns the request that they fill.
func addMergeFlags(cmd *cobra.Command) *plan.Request {
	request := newRequest()
	addCommonFlags(group(cmd, "Common flags"), request)
	addMatchFlags(group(cmd, "Keys and clauses"), request)
	history := group(cmd, "History rows")
	addHistoryFlags(history, request)
	history.add("--as-of TIME", "now", "The time at which the source's rows held; UTC unless it has an offset",
		optional(&request.AsOf, parseTime))
	addSharedFlags(cmd, request)
	addEngineFlags(group(cmd, "Execution"), request)
	return request
}

func newRequest() *plan.Request {
	return &plan.Request{Retry: &plan.Retry{Retries: plan.DefaultRetries, Timeout: plan.DefaultRetryTimeout}}
}

// addSharedFlags defines the groups of flags that merge and apply both have.
func addSharedFlags(cmd *cobra.Command, request *plan.Request) {
	addInboxFlags(group(cmd, "Each file once"), request)
	addRejectFlags(group(cmd, "Bad rows"), request)
	addColumnFlags(group(cmd, "Columns"), request)
	addSourceFlags(group(cmd, "Sources"), &request.Source)
	addGuardFlags(group(cmd, "Guards"), request)
	settings := group(cmd, "Table settings")
	addTableFormatFlag(settings, "Make a new table delta, iceberg or iceberg-v3", &request.Settings.TableFormat)
	settings.add("--partition-by COLS", "", "Partition a new table by these columns; in Iceberg also by transforms, "+
		"as in 'day(ts),bucket(16,id)'", listedTerms(&request.Settings.PartitionBy)).complete = completeColumns
	addSettingFlags(settings, &request.Settings, true)
	addExecutionFlags(group(cmd, "Execution"), request)
}

// addCommonFlags defines the flags that most merges need, which the help shows first.
func addCommonFlags(g flagGroup, r *plan.Request) {
	clause := func(spelling, fallback, help string, place *[]plan.Clause, actions ...string) {
		g.add(spelling, fallback, help, appended(place, plan.ParseClause)).complete = completeWords(actions...)
	}
	addKeyFlag(g, r)
	clause("--when-matched CLAUSE", "update", "update [set c = EXPR, ...], ignore, delete or fail",
		&r.WhenMatched, "update", "ignore", "delete", "fail")
	clause("--when-not-matched CLAUSE", "insert", "insert [set c = EXPR, ...], ignore or fail",
		&r.WhenNotMatched, "insert", "ignore", "fail")
	clause("--when-not-matched-by-source CLAUSE", "ignore",
		"For target rows that no source row matches: delete, update set c = EXPR, ..., or ignore",
		&r.WhenNotMatchedBySource, "delete", "update", "ignore")
	addMode(g, "--dedupe MODE", "fail", "For a key that the source repeats: fail, keep the first, or keep the last",
		&r.Dedupe, oneOf("fail", "first", "last"))
	g.columns("--dedupe-by COLS", "",
		"Keep the row with the greatest value, nulls lowest; ties go to the last, or to --dedupe first", &r.DedupeBy)
	addCommitFlags(g, r)
}

func addKeyFlag(g flagGroup, r *plan.Request) {
	g.columns("--on COLS", "the key given at creation",
		"Key columns of this merge. Repeatable; quote odd names as in CSV", &r.On)
}

func addCommitFlags(g flagGroup, r *plan.Request) {
	addMode(g, "--new-columns MODE", "fail", "For columns and struct fields that the table lacks: fail, add or ignore",
		&r.NewColumns, oneOf("fail", "add", "ignore"))
	g.toggle("--widen", "Widen an integer, float or decimal column if the source's values need it", &r.Widen)
	addMessageFlag(g, r)
	addConfigFlag(g)
}

func addMatchFlags(g flagGroup, r *plan.Request) {
	g.columns("--replace-by COLS", "",
		"Replace whole groups: delete the rows whose COLS are in the source, and insert all its rows", &r.ReplaceBy)
	g.add("--target-where EXPR", "", "The merge sees only these target rows; the others neither match nor change",
		once(&r.TargetWhere))
	addNullKeysFlag(g, r)
	addMode(g, "--missing MODE", "null",
		"Where some rows or files lack a column: write null, or keep the value that the key has", &r.Missing,
		oneOf("null", "keep"))
	g.toggle("--allow-empty-source", "Let a source of no rows drive a by-source clause", &r.AllowEmptySource)
}

func addColumnFlags(g flagGroup, r *plan.Request) {
	addShapingFlags(g, r)
	g.columns("--exclude COLS", "", "Keep source columns out of the table; clauses can still read them", &r.Exclude)
	g.add("--column-type NAME=TYPE", "inferred",
		"The type of a column that the table lacks, such as zip=string. Repeatable",
		columnTypes(&r.Source.ColumnTypes))
	g.toggle("--union-columns", "Accept files with different sets of columns, and fill the gaps with null",
		&r.Source.UnionColumns)
	g.toggle("--truncate-timestamps", "Cut nanoseconds down to microseconds, in place of an error",
		&r.Source.TruncateTimestamps)
}

func addSourceFlags(g flagGroup, s *plan.Source) {
	addMode(g, "--source-format FORMAT", "detected", "parquet, arrow, avro, xlsx, csv, tsv or jsonl", &s.Format,
		oneOf("parquet", "arrow", "avro", "xlsx", "csv", "tsv", "jsonl").
			or(map[string]string{"ipc": "arrow", "feather": "arrow", "json": "jsonl", "ndjson": "jsonl"}))
	g.add("--sheet NAME", "the first", "The sheet of an Excel workbook, by name or number", into(&s.Sheet, parseText))
	g.add("--unnest COL", "", "Make a row of each element of a list, and a column of each field. Repeatable",
		appended(&s.Unnest, parseText))
	g.add("--schema FILE", "", "The types of the source's columns, as a column list in SQL",
		into(&s.Schema, readSchema)).complete = nil
	g.toggle("--no-header", "Text has no header; its columns are those of --schema or the dataset, in order",
		&s.NoHeader)
	g.columns("--header COLS", "", "The names of the columns of text that has no header", &s.Header)
	g.add("--delimiter CHAR", "detected", "What separates the fields of text, such as ; or tab",
		into(&s.Delimiter, parseAnything))
	g.add("--quote CHAR", `"`, "What encloses a field of text, or none", into(&s.Quote, parseQuote))
	g.add("--escape CHAR", "", `What escapes a character: \ for Spark's CSV, and for dumps of MySQL and PostgreSQL`,
		into(&s.Escape, parseAnything))
	g.add("--encoding NAME", "detected", "The encoding of text, such as utf-8, utf-16le or windows-1252",
		into(&s.Encoding, parseText)).
		complete = completeWords("utf-8", "utf-16le", "utf-16be", "windows-1252", "latin1")
	g.add("--skip-rows N", "detected", "Lines above the header", optional(&s.SkipRows, atLeast(0)))
	addMode(g, "--blank-rows MODE", "detected", "For rows of only empty fields: skip, or keep them as rows of nulls",
		&s.BlankRows, oneOf("skip", "keep"))
	addMode(g, "--repeated-header MODE", "detected", "For lines that repeat the header: skip, or keep them as rows",
		&s.RepeatedHeader, oneOf("skip", "keep"))
	g.add("--null-text TEXT", "", "Text that means null, besides an empty field. Repeatable",
		appended(&s.NullText, parseAnything))
	addMode(g, "--decimal-mark CHAR", "detected", `"." or ","`, &s.DecimalMark,
		oneOf(".", ",").or(map[string]string{"point": ".", "dot": ".", "comma": ","}))
	addMode(g, "--date-order ORDER", "detected", "How to read 01/02/2026: dmy or mdy", &s.DateOrder,
		oneOf("dmy", "mdy"))
	addTimeZoneFlag(g, s)
}

func readSchema(path string) (string, error) {
	const limit = 4 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // it was only read
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return "", err
	}
	if len(content) > limit {
		return "", errors.New("it is larger than the limit of 4 MiB")
	}
	return parseText(string(content))
}

// parseQuote takes the empty quote of other tools for none.
func parseQuote(text string) (string, error) { return cmp.Or(text, "none"), nil }

func addRejectFlags(g flagGroup, r *plan.Request) {
	g.add("--rejects PATH", "", "Set bad rows aside in this file, or in a new file of this folder, and merge the rest",
		into(&r.Source.Rejects, parseText)).complete = nil
	g.add("--max-rejects N|P%", "1%", "Refuse a merge that would reject more; P is of the source's rows",
		optional(&r.MaxRejects, func(text string) (plan.MaxRejects, error) {
			limit, err := parseMaxDelete(text)
			return plan.MaxRejects(limit), err
		}))
	g.add("--check EXPR", "", "A source row is bad unless this is true of it. Repeatable",
		appended(&r.Check, parseText))
}

func addGuardFlags(g flagGroup, r *plan.Request) {
	g.add("--max-delete N|P%", "",
		"Refuse a merge that would delete more; P is of the rows that a by-source clause covers, else of all",
		optional(&r.MaxDelete, parseMaxDelete))
	g.toggle("--no-create", "Refuse a missing dataset", &r.NoCreate)
	addTxnFlag(g, r)
}

func addExecutionFlags(g flagGroup, r *plan.Request) {
	if r.Edit == nil { // an append looks for no keys
		addIndexFlag(g, r)
	}
	addRetryFlags(g, r)
}

func addEngineFlags(g flagGroup, r *plan.Request) {
	addMode(g, "--engine ENGINE", "local", "Run the merge here (local), or on a Spark Connect server (spark)",
		&r.Engine, oneOf("local", "spark"))
	g.add("--spark-remote URL", "", "The Spark Connect server, as sc://HOST:PORT", into(&r.SparkRemote, parseText))
}

const (
	messageHelp = "A note to keep with the commit, which history shows"
	txnHelp     = "Do nothing, and succeed, if APP has already committed N or higher"
)

func addMessageFlag(g flagGroup, r *plan.Request) {
	g.add("--message TEXT", "", messageHelp, into(&r.Message, parseAnything))
}

func addTxnFlag(g flagGroup, r *plan.Request) {
	g.add("--txn APP:N", "", txnHelp, optional(&r.Txn, parseTxn))
}

func addNullKeysFlag(g flagGroup, r *plan.Request) {
	addMode(g, "--null-keys MODE", "distinct",
		"A key with a null part never matches (distinct), equals its like (match), or is refused (fail)",
		&r.NullKeys, oneOf("distinct", "match", "fail"))
}

func addShapingFlags(g flagGroup, r *plan.Request) {
	g.add("--rename OLD=NEW", "", "Rename a source column. Repeatable", appended(&r.Rename, parseRename))
	g.add("--source-where EXPR", "", "Take only these source rows; it sees them renamed, before casts and dedupe",
		once(&r.SourceWhere))
	g.add("--derive NAME=EXPR", "", "Compute a source column, before dedupe and join. Repeatable",
		appended(&r.Derive, parseDerive))
}

func addIndexFlag(g flagGroup, r *plan.Request) {
	addMode(g, "--use-index MODE", "auto",
		"Use a key index when that is cheaper than scanning keys (auto), always, or never", &r.UseIndex,
		oneOf("auto", "always", "never").or(map[string]string{"true": "auto", "false": "never"}))
}

func addRetryFlags(g flagGroup, r *plan.Request) {
	g.add("--conflict-retries N", "10", "How often to run again after losing a race to another writer",
		into(&r.Retry.Retries, atLeast(0)))
	g.add("--retry-timeout D", "30s", "How long to keep trying; it never cuts the first attempt short",
		into(&r.Retry.Timeout, parseDuration))
}

func addTimeZoneFlag(g flagGroup, s *plan.Source) {
	g.add("--time-zone ZONE", "UTC", "The zone of times without an offset that go into a zoned column",
		into(&s.TimeZone, parseText))
}
