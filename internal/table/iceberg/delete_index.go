package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/pkg/errs"
)

// deleteFile is a file of position deletes or of equality deletes, or one vector in a Puffin file.
type deleteFile struct {
	*table.File
	content  manifest.Content
	sequence int64
	// dataFile is the path of the only file that it deletes from, if that is known.
	dataFile string
	isVector bool
	frame    blob.Range
	// equalityIDs are sorted. isGlobal is set for equality deletes that apply in every partition.
	equalityIDs []int64
	isGlobal    bool
}

func newDeleteFile(e *manifest.Entry, partition *partitionType) *deleteFile {
	file := &deleteFile{content: e.Content, sequence: e.Sequence}
	if e.Content == manifest.EqualityDeletes {
		file.equalityIDs = slices.Compact(slices.Sorted(slices.Values(e.EqualityIDs)))
		file.isGlobal = partition.isGlobal
		return file
	}
	file.dataFile, file.isVector, file.frame = e.DataFile, isVector(e), blob.Range{Offset: e.Offset, Length: e.Length}
	least, _ := e.Lower.Of(filePathField)
	if greatest, _ := e.Upper.Of(filePathField); file.dataFile == "" && bytes.Equal(least, greatest) {
		file.dataFile = string(least)
	}
	return file
}

func (f *deleteFile) bytes() int64 {
	if f.isVector {
		return f.frame.Length
	}
	return f.Size
}

func (f *deleteFile) hash() uint64 {
	return xxh3.HashStringSeed(f.Path, uint64(max(f.frame.Offset, 0)))
}

// reaches returns the greatest sequence number of the data files that it applies to.
func (f *deleteFile) reaches() int64 {
	if f.content == manifest.EqualityDeletes {
		return f.sequence - 1
	}
	return f.sequence
}

// scope is one partition of one spec, or the whole table.
type scope struct {
	spec      int32
	partition string
}

var wholeTable = scope{spec: -1}

func scopeOf(file *table.File) scope { return scope{file.Spec, file.Partition} }

func (f *deleteFile) scope() scope {
	if f.isGlobal {
		return wholeTable
	}
	return scopeOf(f.File)
}

// deleteList is the delete files of one scope that may apply to several data files: either those of positions, or
// those of equality on the same columns. They are sorted by sequence number, so a tail of them applies to a data file.
type deleteList struct {
	equalityIDs []int64
	files       []*deleteFile
	// hashes has the sum of the hashes of each tail.
	hashes []uint64
}

// deleteTail is the files of a list from one on.
type deleteTail struct {
	list *deleteList
	from int
}

func (t deleteTail) files() []*deleteFile { return t.list.files[t.from:] }

// deleteIndex finds the deletes that apply to a data file.
type deleteIndex struct {
	byDataFile map[string][]*deleteFile
	byScope    map[scope][]*deleteList
	resolver   *resolver
	specs      map[int]*partitionType
}

func newDeleteIndex(d definition, memory *fileMemory, manifests []*listedManifest) *deleteIndex {
	x := &deleteIndex{
		byDataFile: map[string][]*deleteFile{}, byScope: map[scope][]*deleteList{}, specs: map[int]*partitionType{},
		resolver: &resolver{definition: d, memory: memory, pool: memory.pool},
	}
	for _, m := range manifests {
		for _, file := range m.deletes {
			x.add(file)
		}
	}
	for _, lists := range x.byScope {
		for _, list := range lists {
			slices.SortFunc(list.files, func(a, b *deleteFile) int { return cmp.Compare(a.sequence, b.sequence) })
			list.hashes = make([]uint64, len(list.files)+1)
			for i, file := range slices.Backward(list.files) {
				list.hashes[i] = list.hashes[i+1] + file.hash()
			}
		}
	}
	return x
}

func (x *deleteIndex) add(file *deleteFile) {
	if file.dataFile != "" {
		x.byDataFile[file.dataFile] = append(x.byDataFile[file.dataFile], file)
		return
	}
	lists := x.byScope[file.scope()]
	at := slices.IndexFunc(lists, func(list *deleteList) bool {
		return slices.Equal(list.equalityIDs, file.equalityIDs)
	})
	if at < 0 {
		at, lists = len(lists), append(lists, &deleteList{equalityIDs: file.equalityIDs})
		x.byScope[file.scope()] = lists
	}
	lists[at].files = append(lists[at].files, file)
}

// partitionType is not safe for concurrent use.
func (x *deleteIndex) partitionType(specID int) (_ *partitionType, err error) {
	if x.specs[specID] == nil {
		x.specs[specID], err = x.resolver.partitionType(specID)
	}
	return x.specs[specID], err
}

// mark returns a copy, with its deletes, of each file that has any.
func (x *deleteIndex) mark(ctx context.Context, files *table.FileList) (copies []*table.File, _ error) {
	if len(x.byDataFile)+len(x.byScope) == 0 {
		return nil, nil
	}
	candidates, err := files.Select(ctx, 1, func(file *table.File) bool {
		return x.byDataFile[file.Path] != nil || x.byScope[scopeOf(file)] != nil || x.byScope[wholeTable] != nil
	})
	if err != nil {
		return nil, err
	}
	for _, file := range candidates {
		numbered, err := withSequence(file)
		if err != nil {
			return nil, err
		}
		found, err := x.deletesOf(numbered)
		if err != nil {
			return nil, err
		}
		if found != nil {
			copies = append(copies, new(*file))
			copies[len(copies)-1].Deletes = found
		}
	}
	return copies, nil
}

// deletesOf returns nil if no delete file applies.
func (x *deleteIndex) deletesOf(file dataFile) (*deletes, error) {
	own, err := x.ownDeletesOf(file)
	if err != nil {
		return nil, err
	}
	// A vector has every position that was deleted before it, and what we write has the equality deletes too.
	hasVector, covered := len(own) > 0 && own[0].isVector, int64(-1)
	for _, deleting := range own {
		if isOurDeleteFile(deleting.Path) {
			covered = max(covered, deleting.sequence)
		}
	}
	var shared []deleteTail
	for _, list := range slices.Concat(x.byScope[scopeOf(file.File)], x.byScope[wholeTable]) {
		from := sort.Search(len(list.files), func(i int) bool {
			return list.files[i].reaches() >= file.sequence && list.files[i].sequence >= covered
		})
		if from < len(list.files) && (list.equalityIDs != nil || !hasVector) {
			shared = append(shared, deleteTail{list, from})
		}
	}
	if len(own)+len(shared) == 0 {
		return nil, nil
	}
	found := &deletes{file: file, own: own, shared: shared, resolver: x.resolver}
	if len(shared) > 0 {
		x.resolver.add(found)
	}
	return found, nil
}

// ownDeletesOf returns the one vector of a file, or else the position delete files that name only this file.
func (x *deleteIndex) ownDeletesOf(file dataFile) ([]*deleteFile, error) {
	var vectors, others []*deleteFile
	for _, deleting := range x.byDataFile[file.Path] {
		switch {
		case deleting.reaches() < file.sequence:
		case deleting.isVector:
			vectors = append(vectors, deleting)
		default:
			others = append(others, deleting)
		}
	}
	if len(vectors) > 1 {
		return nil, errs.Data.Errorf("the manifests are damaged: %s has %d deletion vectors", file.Path, len(vectors))
	} else if len(vectors) == 1 {
		return vectors, nil
	}
	return others, nil
}
