package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

const (
	configFlag = "config"
	// These keys stand for the arguments, and all others for flags.
	datasetKey, sourcesKey = "dataset", "sources"
	mostConfigBytes        = 1 << 20
)

// addConfigFlag lets a command on a dataset take its arguments and any of its flags from a file.
func addConfigFlag(g flagGroup) {
	g.add("--config FILE", "", "A YAML file with the dataset, the sources and any flags; the command line wins",
		into(new(string), parseText)).complete = nil
}

// jobFile is the file of --config, while it is applied to a command.
type jobFile struct {
	cmd  *cobra.Command
	path string
	// arguments has the values of datasetKey and sourcesKey.
	arguments map[string][]string
}

// applyConfig sets the flags that the command line left out, and returns the arguments with those that it left out.
func applyConfig(cmd *cobra.Command, args []string) ([]string, error) {
	if !cmd.Flags().Changed(configFlag) {
		return args, nil
	}
	f := &jobFile{cmd: cmd, path: cmd.Flag(configFlag).Value.String(), arguments: map[string][]string{}}
	root, err := f.read()
	if err != nil {
		return nil, err
	}
	isOnce := cmd.Flags().Changed("once") // on the command line, where it wins over the file's watch
	var seen []string
	for pair := range slices.Chunk(root.Content, 2) {
		key := pair[0]
		if slices.Contains(seen, key.Value) {
			return nil, f.errorAt(key, "%s is given twice; for several values, use a list", key.Value)
		}
		seen = append(seen, key.Value)
		if isOnce && key.Value == "watch" {
			continue
		}
		if err := f.apply(key, pair[1]); err != nil {
			return nil, err
		}
	}
	return f.complete(args), nil
}

// complete adds the file's dataset and sources to the arguments that lack them.
func (f *jobFile) complete(args []string) []string {
	dataset, sources := f.arguments[datasetKey], f.arguments[sourcesKey]
	// Arguments start with the dataset, unless they make sense only as sources.
	if len(args) == 0 || f.takesSources() && (isFile(args[0]) || len(args) == 1 && sources == nil) {
		args = slices.Concat(dataset, args)
	}
	if len(args) == 1 {
		args = slices.Concat(args, sources)
	}
	return args
}

func (f *jobFile) takesSources() bool { return strings.Contains(f.cmd.Use, "SOURCE") }

func isFile(argument string) bool {
	info, err := os.Stat(argument)
	return argument == "-" || err == nil && !info.IsDir()
}

// read returns the one mapping that the file holds.
func (f *jobFile) read() (*yaml.Node, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer func() { _ = file.Close() }() // it was only read
	limited := &io.LimitedReader{R: file, N: mostConfigBytes + 1}
	decoder := yaml.NewDecoder(limited)
	var document, another yaml.Node
	err = decoder.Decode(&document)
	if err == nil {
		err = decoder.Decode(&another)
	}
	switch {
	case limited.N == 0:
		return nil, f.errorAt(nil, "the file is larger than %s", size(mostConfigBytes))
	case err == nil:
		return nil, f.errorAt(&another, "a second YAML document starts here; a file holds one job")
	case !errors.Is(err, io.EOF):
		return nil, f.errorAt(nil, "%w", err)
	case len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode:
		return nil, f.errorAt(&document, `the file must hold keys and values, such as "on: id"`)
	}
	return document.Content[0], nil
}

func (f *jobFile) apply(key, value *yaml.Node) (err error) {
	name, known := key.Value, f.keys()
	if !slices.Contains(known, name) {
		advice := suggest(f.cmd, "", known, strings.ReplaceAll(strings.TrimLeft(name, "-"), "_", "-"))
		return f.errorAt(key, "unknown key %s; %s", names.List([]string{name}), advice)
	}
	if name == datasetKey || name == sourcesKey {
		arity := oneValue
		if name == sourcesKey {
			arity = repeatable
		}
		nodes, err := f.values(name, value, arity, false)
		for _, node := range nodes {
			f.arguments[name] = append(f.arguments[name], node.Value)
		}
		return err
	}
	flag := f.cmd.Flag(name)
	target := flag.Value.(*flagValue)
	nodes, err := f.values(name, value, target.arity, strings.Contains(target.placeholder, "="))
	if err != nil || flag.Changed {
		return err
	}
	for _, node := range nodes {
		if err := target.Set(node.Value); err != nil {
			return f.errorAt(node, "%s %.200q: %w", name, node.Value, err)
		}
		flag.Changed = true
	}
	return nil
}

func (f *jobFile) keys() []string {
	known := []string{datasetKey}
	if f.takesSources() {
		known = append(known, sourcesKey)
	}
	f.cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, ours := flag.Value.(*flagValue); ours && flag.Name != configFlag {
			known = append(known, flag.Name)
		}
	})
	return known
}

// values returns a node for each time that the flag would be given. Their text is as it was written, whatever type
// YAML sees in it, so that 007 and NULL stay what they are.
func (f *jobFile) values(name string, value *yaml.Node, arity arity, takesPairs bool) (list []*yaml.Node, err error) {
	value = unalias(value)
	isList := value.Kind == yaml.SequenceNode && arity != oneValue
	isPairs := value.Kind == yaml.MappingNode && takesPairs
	items := []*yaml.Node{value}
	if isList || isPairs {
		items = value.Content
	}
	for i, item := range items {
		text := *unalias(item)
		switch {
		case text.Kind == yaml.SequenceNode && arity == oneValue:
			return nil, f.errorAt(item, "%s takes one value, not a list", name)
		case text.Kind != yaml.ScalarNode:
			return nil, f.errorAt(item, `%s takes text here; quote text that has ": " or starts with a bracket`, name)
		case text.Value == "" && text.Tag == "!!null":
			return nil, f.errorAt(item, "%s has no value", name)
		case isList && arity == nameList, isPairs && i%2 == 0:
			text.Value = `"` + strings.ReplaceAll(text.Value, `"`, `""`) + `"`
		case text.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
			text.Value = strings.TrimSuffix(text.Value, "\n")
		}
		if isPairs && i%2 == 1 {
			list[i/2].Value += "=" + text.Value
		} else {
			list = append(list, &text)
		}
	}
	return list, nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// errorAt blames the line of a node, or the whole file if that is nil.
func (f *jobFile) errorAt(node *yaml.Node, format string, args ...any) error {
	at := errs.Location{File: f.path}
	if node != nil {
		at.Line = int64(node.Line)
	}
	return at.Wrap(fmt.Errorf(format, args...))
}
