package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// A release build sets these with -ldflags "-X main.version=... -X main.commit=...". Otherwise they come from what
// the Go toolchain recorded.
var version, commit string

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version and the commit",
		Long:    "Print the version of this program, and the commit that it was built from.",
		Example: "mergeinsert version --json",
		Args:    checkArguments, ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) { showVersion(c) },
	}
}

func showVersion(c *console) {
	b := buildInfo()
	c.show(b, fmt.Sprintf("mergeinsert %s (commit %s, %s, %s)", b.Version, b.Commit, b.Go, b.Platform))
}

func buildInfo() build {
	var module, revision, modified string
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "(devel)" {
			module = info.Main.Version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				modified = "-modified"
			}
		}
	}
	return build{
		Version: cmp.Or(version, module, "devel"), Commit: cmp.Or(commit, revision+modified, "unknown"),
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}
