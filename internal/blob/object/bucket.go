// Package object makes a [blob.Store] of a cloud's bucket. It has all that the clouds share: ranged reads and their
// cache, uploads in parts, conditional puts, retries, the renewal of credentials, and errors without secrets. The
// package of each cloud only implements [Bucket].
package object

import (
	"context"
	"io"
	"time"

	"mergeinsert/internal/blob"
)

// Bucket is the requests of one service. Each call makes one attempt. A refusal or a failure of the network is an
// [*Error], which says whether another attempt may help. Keys are whole, from the top of the bucket.
type Bucket interface {
	// Get starts to read a range of an object, or all of it if the range is empty.
	Get(ctx context.Context, key string, span blob.Range) (Body, error)
	Head(ctx context.Context, key string) (Object, error)
	// List passes one page to visit, in any order, and returns the token of the next, if any. It may pass on more
	// than was asked for. After an error that is temporary, it has passed on nothing.
	List(ctx context.Context, query Query, visit func(Object) error) (nextPage string, err error)
	Put(ctx context.Context, key string, content Content) error
	// StartUpload begins an object that comes in parts. token is as in [Content].
	StartUpload(ctx context.Context, key, token string) (Upload, error)
	Delete(ctx context.Context, key string) error
}

// Object describes an object.
type Object struct {
	Key string
	// Size is blob.UnknownSize for an object that can only be read from start to end.
	Size     int64
	Modified time.Time
	// ETag changes when the object does.
	ETag string
	// Token is that of the put. Only Head need give it.
	Token string
}

// Body is the reply to a Get.
type Body struct {
	io.ReadCloser
	// Start is where the bytes begin in the object, and Size is the whole object's, or blob.UnknownSize.
	Start, Size int64
	ETag        string
}

// Query asks for a page of a listing.
type Query struct {
	// Folder is empty or ends in a slash. Prefix is Folder, or longer.
	Folder, Prefix string
	// After, if set, is a key at or before which none is wanted.
	After     string
	Recursive bool
	Page      string
}

// Content is a whole object to put.
type Content struct {
	Data io.ReadSeeker // at its start
	Size int64
	// IfAbsent makes the put fail with fs.ErrExist if the key is taken.
	IfAbsent bool
	// Token, if set, is kept with the object, so that a put whose reply was lost can recognise its own work.
	Token string
}

// Upload is an object that is being sent in parts. Until it is complete, nobody sees it.
type Upload interface {
	// PutPart is called concurrently, unless the service has OrderedParts.
	PutPart(ctx context.Context, part Part) error
	Complete(ctx context.Context, parts int) error
	Abort(ctx context.Context) error
}

// Part is one part of an upload. All but the last have PartBytes.
type Part struct {
	Number int // from 1
	Data   []byte
	// Last is set on the final part, unless that is a copy.
	Last bool
}

// PartCopier is an Upload that can take a part from another object of the bucket, inside the server.
type PartCopier interface {
	// CopyPart fails if an ETag is given, and the object has another.
	CopyPart(ctx context.Context, number int, key, etag string, span blob.Range) error
}

// FolderRemover is a Bucket whose folders may be objects of their own.
type FolderRemover interface {
	// HasFolders reports whether it is known that they are.
	HasFolders() bool
	// RemoveFolder fails unless the folder is empty.
	RemoveFolder(ctx context.Context, key string) error
}

// Service is a bucket, with what there is to know about it.
type Service struct {
	Bucket Bucket
	// URLs are those of the top of the bucket, as in [blob.Store.URLs].
	URLs     []string
	Keychain *Keychain
	// Attempts bounds those at each request. 0 means the default.
	Attempts int
	// MaxParts bounds those of an upload. 0 means that there is no bound.
	MaxParts int
	// OrderedParts says that a part can be sent only when those before it have arrived.
	OrderedParts bool
	// CopiesParts says that each Upload is a PartCopier.
	CopiesParts bool
	// ProbeConditions says that some servers of this kind ignore IfAbsent, so that it has to be tried out.
	ProbeConditions bool
	// ListsFromName and Unlisted are as in [blob.Traits].
	ListsFromName, Unlisted bool
}
