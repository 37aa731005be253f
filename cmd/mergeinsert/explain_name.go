package main

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mergeinsert/internal/base/reserved"
)

// preferDatasetName settles what "explain update day.csv" means. If the word after explain is the name of a dataset
// there, the command of that name is taken out of the way.
func preferDatasetName(root *cobra.Command, args []string) {
	form, _, err := root.Find(args)
	if err != nil || !form.HasParent() || form.Parent().Name() != "explain" {
		return
	}
	explain := form.Parent()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(explain.Flags())
	flags.AddFlagSet(root.PersistentFlags())
	if flags.ParseAll(args, func(*pflag.Flag, string) error { return nil }) != nil {
		return // it has a flag that only the other command takes
	}
	if words := flags.Args(); len(words) > 2 && namesDataset(words[1], words[2]) {
		explain.RemoveCommand(form)
	}
}

// namesDataset reports whether a dataset has the name, or whether the next argument can only be a source.
func namesDataset(name, next string) bool {
	if filepath.Clean(next) == name {
		return false
	}
	_, err := os.Stat(filepath.Join(name, reserved.DeltaLog))
	return err == nil || checkDataset(next) != nil
}
