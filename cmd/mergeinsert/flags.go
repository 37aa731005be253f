package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/storage"
)

// flagValue is a pflag.Value whose type is the placeholder in the help.
type flagValue struct {
	setter
	// text is the last value that was given.
	text        string
	placeholder string
	group       string
	// twin is the environment variable that stands in for the flag, if any.
	twin     string
	complete cobra.CompletionFunc
}

func (v *flagValue) Set(text string) error {
	v.text = text
	return v.set(text)
}

func (v *flagValue) String() string { return v.text }
func (v *flagValue) Type() string   { return v.placeholder }

// flagGroup defines the flags under one heading of a command's help.
type flagGroup struct {
	set   *pflag.FlagSet
	title string
}

func group(cmd *cobra.Command, title string) flagGroup {
	cmd.Flags().SortFlags = false
	return flagGroup{cmd.Flags(), title}
}

// add defines a flag from its spelling in the help, such as "--on COLS" or "-o, --output FILE". One without a
// placeholder is a switch.
func (g flagGroup) add(spelling, fallback, help string, set setter) *flagValue {
	short, long, _ := strings.Cut(spelling, "--")
	name, placeholder, _ := strings.Cut(long, " ")
	value := &flagValue{setter: set, placeholder: placeholder, group: g.title, complete: cobra.NoFileCompletions}
	flag := g.set.VarPF(value, name, strings.Trim(short, "-, "), help)
	flag.DefValue = fallback
	if placeholder == "" {
		flag.NoOptDefVal = "true"
	}
	return value
}

func (g flagGroup) toggle(spelling, help string, place *bool) {
	g.add(spelling, "", help, into(place, parseSwitch))
}

func (g flagGroup) columns(spelling, fallback, help string, place *[]string) {
	g.add(spelling, fallback, help, listed(place)).complete = completeColumns
}

// choice is the words that a flag takes.
type choice struct {
	modes    []string
	synonyms map[string]string
}

func oneOf(modes ...string) choice { return choice{modes: modes} }

func (c choice) or(synonyms map[string]string) choice { return choice{c.modes, synonyms} }

func addMode[T ~string](g flagGroup, spelling, fallback, help string, place *T, c choice) {
	g.add(spelling, fallback, help, into(place, parseMode[T](c.modes, c.synonyms))).complete = completeWords(c.modes...)
}

func addLimitFlags(cmd *cobra.Command, limits *memlimit.Limits) {
	g := group(cmd, "Resources")
	add := func(spelling, fallback, help string, set setter) *flagValue {
		name, _, _ := strings.Cut(spelling[len("--"):], " ")
		value := g.add(spelling, fallback, help, set)
		value.twin = "MERGEINSERT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		return value
	}
	add("--mem-pool-size SIZE", "150MiB", "Memory for the work, from 256KiB up; the process stays within 100 MiB more",
		into(&limits.MemPoolSize, sizeFrom(memlimit.MinMemPoolSize)))
	add("--max-temp-dir-size SIZE", "100GB", "Cap on the bytes spilled to disk at one time",
		into(&limits.MaxTempDirSize, parseSize))
	add("--temp-dir DIR", "the system's", "Where spilled bytes go", into(&limits.TempDir, parseDirectory)).
		complete = completeDirectories
	add("--threads N", "auto", "Most workers to run; never changes the result", into(&limits.Threads, parseCountOrAuto))
	add("--batch-size ROWS", "auto", "Most rows in a batch; never changes the result",
		into(&limits.BatchSize, parseCountOrAuto))
}

// addCatalogFlags has no twins: the library reads the variables, which rank below a named catalog's own settings.
func addCatalogFlags(cmd *cobra.Command, options *storage.Options) {
	g := group(cmd, "Catalog")
	options.CatalogProperty = map[string]string{}
	g.add("--catalog URL", "$MERGEINSERT_CATALOG",
		"The REST catalog of iceberg:// tables, or its name in .pyiceberg.yaml", into(&options.Catalog, parseText))
	g.add("--warehouse NAME", "$MERGEINSERT_WAREHOUSE", "The warehouse to ask the catalog for",
		into(&options.Warehouse, parseText))
	g.add("--catalog-property KEY=VALUE", "", "A property of the catalog, such as scope or s3.endpoint; repeatable",
		setter{arity: repeatable, set: func(text string) error {
			key, value, _ := cutPair(text, "") // an error here would repeat the text, which may be a secret
			options.CatalogProperty[unquote(key)] = value
			return nil
		}})
}

// checkCatalogFlags also catches a table's name without its scheme, which would be taken for a new directory.
func checkCatalogFlags(cmd *cobra.Command, args []string, options storage.Options) error {
	if _, isMalformed := options.CatalogProperty[""]; isMalformed {
		return errors.New("--catalog-property takes KEY=VALUE")
	}
	for _, flag := range []string{"catalog", "warehouse", "catalog-property"} {
		if cmd.Flags().Changed(flag) && !slices.ContainsFunc(args, stores.IsInCatalog) {
			return fmt.Errorf("--%s was given, but no table is in a catalog; name one as iceberg://NAMESPACE.TABLE",
				flag)
		}
	}
	return nil
}

func addTableFormatFlag(g flagGroup, help string, format *storage.TableFormat) {
	addMode(g, "--table-format FORMAT", "delta", help, format,
		oneOf(string(storage.Delta), string(storage.Iceberg), string(storage.IcebergV3)))
}

// readTwins gives the flags that were left out the values of their environment variables.
func readTwins(cmd *cobra.Command, getenv func(string) string) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, ok := flag.Value.(*flagValue)
		if !ok || value.twin == "" || flag.Changed || getenv(value.twin) == "" {
			return
		}
		if reason := value.set(getenv(value.twin)); reason != nil {
			err = fmt.Errorf("%s=%q: %w", value.twin, getenv(value.twin), reason)
		}
	})
	return err
}

// addSettingFlags defines the settings that both a new table and set take.
func addSettingFlags(g flagGroup, settings *storage.Settings, withDefaults bool) {
	fallback := func(text string) string {
		if withDefaults {
			return text
		}
		return ""
	}
	addMode(g, "--write-mode MODE", fallback("the table's, or rewrite"),
		"rewrite the files that change, or mark old rows with deletion-vectors", &settings.WriteMode,
		oneOf(string(storage.Rewrite), string(storage.DeletionVectors)))
	g.add("--change-feed", "", "Record each changed row, for the changes command; =false turns it off",
		optional(&settings.ChangeFeed, parseSwitch))
	addMode(g, "--compression CODEC", fallback("snappy"), "snappy, zstd, gzip, lz4 or none", &settings.Compression,
		oneOf("snappy", "zstd", "gzip", "lz4", "none").or(map[string]string{"uncompressed": "none", "lz4_raw": "lz4"}))
	g.add("--target-file-size SIZE", fallback("128MiB"), "Size at which a data file ends, from 1KiB up",
		into(&settings.TargetFileSize, sizeFrom(1<<10)))
}

func addVersionFlags(g flagGroup, at *storage.At) {
	g.add("--version N", "", "A version, by its number", optional(&at.Version, atLeast[int64](0)))
	g.add("--at TIME", "", "The last version committed by this time; UTC unless it has an offset",
		optional(&at.Time, parseTime))
}
