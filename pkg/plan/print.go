package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// String draws the plan as a tree, followed by its limits. For the Spark engine it is the SQL.
func (p *Plan) String() string {
	if p.Root == nil {
		return strings.Join(p.SQL, ";\n\n") + ";\n"
	}
	var out strings.Builder
	p.Root.print(&out, "", "")
	fmt.Fprintf(&out, "\nlimits: memory pool %s, temp %s in %s, %s\n", humanize.IBytes(uint64(p.Limits.MemPoolSize)),
		humanize.Bytes(uint64(p.Limits.MaxTempDirSize)), p.Limits.TempDir,
		english.Plural(p.Limits.Threads, "thread", ""))
	if p.PoolForAllThreads > 0 {
		fmt.Fprintf(&out, "the pool has room for %d of %d threads where rows are written; --mem-pool-size %dMiB "+
			"would use all\n", p.Limits.Threads, p.Threads, p.PoolForAllThreads>>20)
	}
	return out.String()
}

func (o *Operator) print(out *strings.Builder, branch, indent string) {
	out.WriteString(branch + o.Name)
	if a := o.Actual; a != nil {
		fmt.Fprintf(out, "  (rows %s, time %s, memory %s, spill %s)", humanize.Comma(a.Rows),
			time.Duration(a.Seconds*float64(time.Second)).Round(100*time.Microsecond),
			humanize.IBytes(uint64(a.MemoryBytes)), humanize.IBytes(uint64(a.SpillBytes)))
	}
	out.WriteString("\n")
	stem := "│  "
	if len(o.Inputs) == 0 {
		stem = "   "
	}
	for _, line := range o.lines() {
		out.WriteString(indent + stem + strings.ReplaceAll(line, "\n", `\n`) + "\n")
	}
	for i, input := range o.Inputs {
		if i < len(o.Inputs)-1 {
			input.print(out, indent+"├─ ", indent+"│  ")
		} else {
			input.print(out, indent+"└─ ", indent+"   ")
		}
	}
}

func (o *Operator) lines() (lines []string) {
	if len(o.Columns) > 0 {
		lines = append(lines, "columns: "+strings.Join(o.Columns, ", "))
	}
	if f := o.Files; f != nil {
		condition := "--target-where"
		if o.Name == "Scan" {
			condition = "the condition"
		}
		line := fmt.Sprintf("files: %d of %d", f.Read, f.Total)
		for _, pruned := range []struct {
			count int
			by    string
		}{
			{f.PrunedByPartition, "partition"}, {f.PrunedByKeyRange, "key range"},
			{f.PrunedByTargetWhere, condition},
		} {
			if pruned.count > 0 {
				line += fmt.Sprintf("; %d pruned by %s", pruned.count, pruned.by)
			}
		}
		if f.MatchedWhole > 0 {
			line += fmt.Sprintf("; %d matched whole by statistics", f.MatchedWhole)
		}
		lines = append(lines, line)
	}
	return append(lines, o.Details...)
}
