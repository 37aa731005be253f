package compact

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"mergeinsert/internal/table"
)

// Small files are in tiers by size, each foldCount times that of the one before. A tier is folded when it has
// foldCount files, so a row is written again about once for each tier.
const (
	foldCount      = 8
	tierCount      = 3
	firstTierBytes = 128 << 10
	// One fold takes at most this much, or a multiple of what the merge before it wrote if that is more.
	foldFiles, foldBytes = 64, 32 << 20
	foldShare            = 4
	// mostCandidates bounds the files that a fold looks at, in a table whose list of files is spilled.
	mostCandidates = 8 << 10
)

// foldedGroup is lower than the floor of a compaction: copying costs a tenth of encoding, and a fold must be quick.
var foldedGroup = groupFloor{rows: 16 << 10, compressedBytes: 512 << 10}

// Fold follows a commit that wrote some files and marked others. It joins small files in the partitions of the first
// when enough have piled up, and writes those of the second again that are worn; at a bounded cost, and in a commit of
// its own with dataChange=false. It returns nil if nothing was due or it lost a race. It leaves the indexes to the
// caller.
func Fold(ctx context.Context, t *table.Table, written []*table.File, marked []table.Marked) (*Outcome, error) {
	worn, err := planWorn(ctx, t, marked)
	if err != nil {
		return nil, err
	}
	small, err := planFolds(ctx, t, written)
	if err != nil {
		return nil, err
	}
	bins := append(withoutShared(small, worn), worn...)
	if len(bins) == 0 {
		return nil, nil
	}
	outcome, err := replace(ctx, t, bins, map[string]string{"auto": "true"}, concatenate(t, foldedGroup))
	if errors.Is(err, table.ErrConflict) {
		return nil, nil
	}
	return outcome, err
}

// tierOf returns tierCount for a size that is not small.
func tierOf(size, target int64) int {
	if size >= target/4 {
		return tierCount
	}
	tier := 0
	for limit := int64(firstTierBytes); size >= limit && tier < tierCount; limit *= foldCount {
		tier++
	}
	return tier
}

// smallFiles is the small files of a partition that a merge wrote to.
type smallFiles struct {
	tiers [tierCount]bin
	// written is a file of the merge in each tier, or nil.
	written [tierCount]*table.File
}

// planFolds looks only at the log, and at nothing but sizes and partitions unless a fold is due.
func planFolds(ctx context.Context, t *table.Table, written []*table.File) ([]bin, error) {
	partitions, err := smallFilesOf(ctx, t, written)
	if err != nil {
		return nil, err
	}
	var due []bin
	for _, p := range partitions {
		if files := p.due(t); len(files) > 0 {
			due = append(due, files)
		}
	}
	slices.SortStableFunc(due, func(a, b bin) int { return cmp.Compare(len(b), len(a)) })
	files, bytes := max(foldFiles, foldShare*len(written)), max(foldBytes, foldShare*bin(written).bytes())
	for i, b := range due {
		files, bytes = files-len(b), bytes-b.bytes()
		if files < 0 || bytes < 0 {
			return due[:i], nil
		}
	}
	return due, nil
}

func smallFilesOf(ctx context.Context, t *table.Table, written []*table.File) (partitions []*smallFiles, _ error) {
	target := t.Settings.TargetFileSize
	byKey := map[string]*smallFiles{}
	for _, file := range written {
		if tier := tierOf(file.Size, target); tier < tierCount {
			key := t.PartitionKey(file)
			if byKey[key] == nil {
				byKey[key] = &smallFiles{}
				partitions = append(partitions, byKey[key])
			}
			byKey[key].written[tier] = file
		}
	}
	if len(partitions) == 0 {
		return nil, nil
	}
	most := max(mostCandidates, tierCount*foldCount*len(partitions))
	small, err := t.FilesNear(written).SelectNewest(ctx, t.Pool.Workers(), most, func(file *table.File) bool {
		return tierOf(file.Size, target) < tierCount && byKey[t.PartitionKey(file)] != nil
	})
	for _, file := range small {
		p, tier := byKey[t.PartitionKey(file)], tierOf(file.Size, target)
		p.tiers[tier] = append(p.tiers[tier], file)
	}
	return partitions, err
}

// due returns the files to fold, in the order of their keys. A tier counts only if the merge or the fold adds to it,
// and a fold that would fill a higher tier takes that one along, to write its rows once.
func (p *smallFiles) due(t *table.Table) (files bin) {
	target := t.Settings.TargetFileSize
	for tier, candidates := range p.tiers {
		count, anchor := len(candidates), p.written[tier]
		if len(files) > 0 && tierOf(files.bytes(), target) == tier {
			count, anchor = count+1, cmp.Or(anchor, files[0])
		}
		if anchor != nil && count >= foldCount {
			// Tiny files cost little each, so a backlog of them may go at once.
			room := min(foldFiles-len(files), max(foldFiles>>(2*tier), foldCount))
			files = append(files, nearest(t, candidates, anchor, room, min(foldBytes, target)-files.bytes())...)
		}
	}
	if len(files) < 2 {
		return nil
	}
	sortByKey(t, files)
	return files
}

// nearest returns the files whose keys are nearest to those of the anchor, up to a count and a size.
func nearest(t *table.Table, candidates bin, anchor *table.File, count int, bytes int64) (chosen bin) {
	if len(candidates) <= count && candidates.bytes() <= bytes {
		return candidates
	}
	isAnchor := func(file *table.File) bool { return file.Path == anchor.Path }
	line := slices.Clone(candidates)
	isCandidate := slices.ContainsFunc(line, isAnchor)
	if !isCandidate {
		line = append(line, anchor)
	}
	sortByKey(t, line)
	middle := slices.IndexFunc(line, isAnchor)
	for step := 0; step < 2*len(line) && len(chosen) < count; step++ {
		at := middle + step/2 // the middle, then each side in turn
		if step%2 == 1 {
			at = middle - step/2 - 1
		}
		if at < 0 || at >= len(line) || at == middle && !isCandidate {
			continue
		}
		bytes -= line[at].Size
		if bytes < 0 {
			break
		}
		chosen = append(chosen, line[at])
	}
	return chosen
}
