package delta

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
)

// Folder is where a table keeps its log.
const Folder = reserved.DeltaLog

const (
	hintName       = Folder + "/_last_checkpoint"
	sidecarsFolder = Folder + "/_sidecars"
	versionDigits  = 20
)

// logFile is a commit, or a part of a checkpoint. Its size is unknown unless positive.
type logFile struct {
	name     string
	version  int64
	size     int64
	modified time.Time
	etag     string
}

// is reports whether a file of the same name is still this one, as far as that is known.
func (f *logFile) is(now blob.Info) bool {
	if now.ETag != "" { // a listing of an object store has finer times than its other answers
		return f.etag == "" || f.etag == now.ETag
	}
	return f.modified.IsZero() || f.modified.Equal(now.Modified)
}

func versionPrefix(version int64) string { return fmt.Sprintf("%s/%020d", Folder, version) }

func commitName(version int64) string { return versionPrefix(version) + ".json" }

// IsFirstCommit reports whether a name in the store is that of the commit which creates a table.
func IsFirstCommit(name string) bool { return name == commitName(0) }

func checkpointName(version int64) string { return versionPrefix(version) + ".checkpoint.parquet" }

func sidecarFile(logged string) *logFile {
	if name, err := url.PathUnescape(logged); err == nil {
		logged = name
	}
	return &logFile{name: sidecarsFolder + "/" + path.Base(logged)}
}

// splitLogName returns the version that starts the name of a file in the log's folder, and the rest after its dot.
func splitLogName(name string) (version int64, rest string, ok bool) {
	digits, rest, _ := strings.Cut(strings.TrimPrefix(name, Folder+"/"), ".")
	number, err := strconv.ParseUint(digits, 10, 62)
	return int64(number), rest, err == nil && len(digits) == versionDigits
}

// checkpoint is the files of a whole checkpoint, without its sidecars.
type checkpoint struct {
	version int64
	parts   []logFile
}

// listing is the commits and whole checkpoints that a folder holds, each in rising order.
type listing struct {
	commits     []logFile
	checkpoints []checkpoint
	// partial gathers the multi-part checkpoints of the version at hand, by their number of parts.
	partial map[int][]logFile
}

func listLog(ctx context.Context, store blob.Store, options blob.ListOptions) (*listing, error) {
	found := &listing{}
	return found, store.List(ctx, Folder, options, func(info blob.Info) error {
		found.add(info)
		return nil
	})
}

func (l *listing) add(info blob.Info) {
	version, rest, ok := splitLogName(info.Name)
	if !ok {
		return
	}
	file := logFile{info.Name, version, info.Size, info.Modified, info.ETag}
	if rest == "json" {
		l.commits = append(l.commits, file)
		return
	}
	const uuidLength = 36
	switch words := strings.Split(rest, "."); {
	case words[0] != "checkpoint":
	case rest == "checkpoint.parquet",
		len(words) == 3 && len(words[1]) == uuidLength && (words[2] == "json" || words[2] == "parquet"):
		l.checkpoints = append(l.checkpoints, checkpoint{version, []logFile{file}})
	case len(words) == 4 && words[3] == "parquet":
		if count, err := strconv.Atoi(words[2]); err == nil {
			l.addPart(file, count)
		}
	}
}

func (l *listing) addPart(file logFile, count int) {
	if l.partial == nil {
		l.partial = map[int][]logFile{}
	}
	parts := l.partial[count]
	if len(parts) > 0 && parts[0].version != file.version {
		parts = nil
	}
	l.partial[count] = append(parts, file)
	if len(parts)+1 == count {
		l.checkpoints = append(l.checkpoints, checkpoint{file.version, l.partial[count]})
		delete(l.partial, count)
	}
}

// latest returns the highest version, or -1.
func (l *listing) latest() int64 {
	latest := int64(-1)
	if len(l.commits) > 0 {
		latest = l.commits[len(l.commits)-1].version
	}
	if len(l.checkpoints) > 0 {
		latest = max(latest, l.checkpoints[len(l.checkpoints)-1].version)
	}
	return latest
}

// earliest returns the lowest version that can be read.
func (l *listing) earliest() int64 {
	if len(l.checkpoints) == 0 || len(l.commits) > 0 && l.commits[0].version == 0 {
		return 0
	}
	return l.checkpoints[0].version
}

// checkpointFor returns the last checkpoint at or before a version, or one of version -1 and no parts.
func (l *listing) checkpointFor(version int64) checkpoint {
	for _, candidate := range slices.Backward(l.checkpoints) {
		if candidate.version <= version {
			return candidate
		}
	}
	return checkpoint{version: -1}
}

// segment is the files that make one version: a checkpoint, which may have no parts, and the commits after it.
type segment struct {
	checkpoint checkpoint
	commits    []logFile
}

func (s segment) version() int64 { return s.checkpoint.version + int64(len(s.commits)) }

// newest returns the last commit, or else the first file of the checkpoint.
func (s segment) newest() *logFile {
	if len(s.commits) == 0 {
		return &s.checkpoint.parts[0]
	}
	return &s.commits[len(s.commits)-1]
}

// newestFirst returns the files in the order of replay.
func (s segment) newestFirst() []logFile {
	files := slices.Clone(s.commits)
	slices.Reverse(files)
	return append(files, s.checkpoint.parts...)
}

// findCommit returns where the commit of a version is, or would be.
func (l *listing) findCommit(version int64) (at int, listed bool) {
	return slices.BinarySearchFunc(l.commits, version, func(f logFile, v int64) int {
		return cmp.Compare(f.version, v)
	})
}

func (l *listing) segmentFor(version int64) (segment, error) {
	// A listing beside writers may miss a commit and show a later one, so only reading proves a short gap.
	const mostUnlisted = 64
	s, unlisted := segment{checkpoint: l.checkpointFor(version)}, []string(nil)
	for next := s.checkpoint.version + 1; next <= version; next++ {
		i, listed := l.findCommit(next)
		if listed {
			s.commits = append(s.commits, l.commits[i])
			continue
		}
		unlisted = append(unlisted, commitName(next))
		if len(unlisted) > mostUnlisted {
			return segment{}, gapError(unlisted[0])
		}
		s.commits = append(s.commits, logFile{name: commitName(next), version: next})
	}
	return s, nil
}
