package planner

import (
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/position"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Normalize fills in the defaults of a request, and refuses what is wrong with it whatever the data.
func Normalize(r plan.Request) (plan.Request, error) {
	r, err := normalizeEdit(r)
	if err != nil {
		return r, err
	}
	if r.Dedupe == "" && len(r.DedupeBy) > 0 {
		r.Dedupe = plan.DedupeLast
	}
	if r.Retry == nil {
		r.Retry = &plan.Retry{Retries: plan.DefaultRetries, Timeout: plan.DefaultRetryTimeout}
	}
	writeMode := r.Settings.WriteMode
	err = cmp.Or(
		choose("--dedupe", &r.Dedupe, plan.DedupeFail, plan.DedupeFirst, plan.DedupeLast),
		choose("--null-keys", &r.NullKeys, plan.NullKeysDistinct, plan.NullKeysMatch, plan.NullKeysFail),
		choose("--new-columns", &r.NewColumns, plan.NewColumnsFail, plan.NewColumnsAdd, plan.NewColumnsIgnore),
		choose("--missing", &r.Missing, plan.MissingNull, plan.MissingKeep),
		choose("--use-index", &r.UseIndex, plan.UseIndexAuto, plan.UseIndexAlways, plan.UseIndexNever),
		choose("--engine", &r.Engine, plan.EngineLocal, plan.EngineSpark),
		choose("--write-mode", &writeMode, storage.Rewrite, storage.DeletionVectors),
	)
	if r.Log != nil {
		r.Log = new(*r.Log)
		formats := []plan.LogFormat{plan.LogRows, plan.LogDebezium, plan.LogWal2JSON, plan.LogDMS}
		err = cmp.Or(err, choose("--log-format", &r.Log.Format, formats...), checkLog(r))
	}
	if len(r.Source.TimeUnits) > 0 && (r.Log == nil || r.Log.Format != plan.LogDebezium) {
		err = cmp.Or(err, errs.Usage.Errorf("--time-unit is for --log-format debezium"))
	}
	if r.Log != nil || r.Missing == plan.MissingKeep { // a column that a file lacks is absent from its rows
		r.Source.UnionColumns = true
	}
	return r, cmp.Or(err, checkRejects(r), checkCombination(r))
}

// Follows reports whether a request says nothing of how to read its log, so that its source must be a dataset.
func Follows(r plan.Request) bool {
	log := r.Log
	return log != nil && log.Format == plan.LogRows && log.OpColumn == "" && len(log.SequenceBy) == 0
}

func checkLog(r plan.Request) error {
	switch log := r.Log; {
	case log.Format != plan.LogRows && (log.OpColumn != "" || len(log.SequenceBy)+len(r.Source.Unnest) > 0):
		return errs.Usage.Errorf("--log-format %s has its own operations, order and shape, so it takes no "+
			"--op-column, --sequence-by or --unnest", log.Format)
	case log.Format == plan.LogRows && log.Table != "":
		return errs.Usage.Errorf("--table needs a --log-format that names tables; for rows, use --source-where")
	case log.Format != plan.LogDMS && log.BeforePrefix != "":
		return errs.Usage.Errorf("--before-prefix is for --log-format dms")
	case log.Restart && !Follows(r):
		return errs.Usage.Errorf("--restart is for following a dataset, not for a change log")
	case Follows(r) && (log.KeepTombstones != nil || r.SCD2 && log.SoftDelete != "" || len(r.Source.Unnest) > 0):
		return errs.Usage.Errorf("following a dataset takes no --keep-tombstones or --unnest, " +
			"and with --scd2 no --soft-delete")
	case log.Format == plan.LogRows && (log.OpColumn == "") != (len(log.SequenceBy) == 0):
		return errs.Usage.Errorf("a change log of rows needs --op-column, for the column that says what each event " +
			"does, and --sequence-by, for the columns that order the events")
	case len(r.WhenMatched)+len(r.WhenNotMatched)+len(r.WhenNotMatchedBySource)+len(r.DedupeBy) > 0 ||
		r.Dedupe != plan.DedupeFail || r.TargetWhere != "" || r.AsOf != nil:
		return errs.Usage.Errorf("the events of a change log say what happens and when, so it takes no clauses, " +
			"--dedupe, --dedupe-by, --target-where or --as-of")
	case log.KeepTombstones != nil && *log.KeepTombstones < 0:
		return errs.Usage.Errorf("--keep-tombstones must not be negative")
	}
	return nil
}

// choose checks a mode, and gives an empty one the first choice.
func choose[Mode ~string](flag string, mode *Mode, choices ...Mode) error {
	*mode = cmp.Or(*mode, choices[0])
	if slices.Contains(choices, *mode) {
		return nil
	}
	known := make([]string, len(choices))
	for i, choice := range choices {
		known[i] = string(choice)
	}
	return errs.Usage.Errorf("%s has no mode %q; %s", flag, *mode, names.Hint(known, string(*mode)))
}

func checkCombination(r plan.Request) error {
	switch limit := r.MaxDelete; {
	case len(r.Source.Paths) > 0 && r.Source.Reader != nil, !HasSource(r) && (joins(r) || insertsEveryRow(r)):
		return errs.Usage.Errorf("a merge needs a source: either paths or a record reader")
	case r.Dedupe == plan.DedupeFail && len(r.DedupeBy) > 0:
		return errs.Usage.Errorf("--dedupe-by chooses among repeated keys, which --dedupe fail refuses; " +
			"drop one of them")
	case limit != nil && (math.IsNaN(limit.Limit) || limit.Limit < 0 || limit.Percent && limit.Limit > 100):
		return errs.Usage.Errorf("--max-delete must be a number of rows, or a percentage from 0%% to 100%%")
	case r.Txn != nil && (r.Txn.App == "" || r.Txn.Version < 0):
		return errs.Usage.Errorf("--txn must be APP:N, with a name and a number of 0 or more")
	case len(r.Message) > mostMessageBytes || !utf8.ValidString(r.Message):
		return errs.Usage.Errorf("--message must be UTF-8 text of at most %d bytes", mostMessageBytes)
	case r.Retry.Retries < 0 || r.Retry.Timeout < 0:
		return errs.Usage.Errorf("--conflict-retries and --retry-timeout must not be negative")
	case r.Settings.TargetFileSize < 0:
		return errs.Usage.Errorf("--target-file-size must not be negative")
	case r.Inbox != nil && (r.Source.Reader != nil || len(r.Source.Paths) == 0):
		return errs.Usage.Errorf("--once needs files or a dataset as its source")
	case r.Inbox != nil && r.Engine == plan.EngineSpark:
		return errs.Usage.Errorf("--once needs the local engine, since Spark's commit cannot record the files")
	case r.Inbox != nil && (r.Inbox.MinAge < 0 || r.Inbox.MaxFiles < 0):
		return errs.Usage.Errorf("--min-age and --max-files must not be negative")
	case r.Engine != plan.EngineSpark && r.SparkRemote != "":
		return errs.Usage.Errorf("--spark-remote needs --engine spark")
	case len(r.WhenMatched)+len(r.WhenNotMatchedBySource) >= position.MaxLabel:
		return errs.Usage.Errorf("a merge takes fewer than %d clauses", position.MaxLabel)
	}
	return nil
}
