package iceberg

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// mergePolicy says when manifests are merged. They are merged by size, like the tiers of a log-structured tree, so
// their number grows with the logarithm of the table's files, and so does the cost of each file that is added.
type mergePolicy struct {
	isEnabled   bool
	leastCount  int64
	targetBytes int64
}

func mergePolicyOf(properties map[string]string) mergePolicy {
	const defaultCount, defaultBytes = 8, 8 << 20
	number := func(name string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(properties[name], 10, 64); err == nil && n > 0 {
			return n
		}
		return otherwise
	}
	return mergePolicy{
		isEnabled:   !strings.EqualFold(properties["commit.manifest-merge.enabled"], "false"),
		leastCount:  number("commit.manifest.min-count-to-merge", defaultCount),
		targetBytes: number("commit.manifest.target-size-bytes", defaultBytes),
	}
}

// pick returns the manifests, all of one kind, that are to be written as one together with so many new files.
func (p mergePolicy) pick(manifests []*listedManifest, newFiles int) (picked []*listedManifest) {
	const fewFiles, growth = 64, 2
	small := slices.DeleteFunc(slices.Clone(manifests), func(m *listedManifest) bool {
		return m.Size > p.targetBytes/2 || !m.HasCounts()
	})
	outputs := min(newFiles, 1)
	if !p.isEnabled || int64(len(small)+outputs) < p.leastCount {
		return nil
	}
	slices.SortStableFunc(small, func(a, b *listedManifest) int { return cmp.Compare(a.LiveFiles(), b.LiveFiles()) })
	files, size := int64(newFiles), int64(0)
	for _, m := range small {
		if files > 0 && m.LiveFiles() > max(growth*files, fewFiles) || size+m.Size > p.targetBytes {
			break
		}
		picked, files, size = append(picked, m), files+m.LiveFiles(), size+m.Size
	}
	if len(picked)+outputs < 2 {
		return nil
	}
	return picked
}
