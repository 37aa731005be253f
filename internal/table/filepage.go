package table

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

const (
	// listedFileBytes is how much of a list stays in memory, which is some 40,000 files. The rest is spilled.
	listedFileBytes = 8 << 20
	// A page ends at so many files in memory, or at so many bytes if it is spilled.
	filesPerPage, pageBytes = 256, 256 << 10
)

// DeletesCodec lets the deletes of a file spill with it.
type DeletesCodec interface {
	Append(to []byte, deletes Deletes) []byte
	// Decode shares no memory with the text.
	Decode(text string) Deletes
}

// FileListBuilder makes a list in an arena, from runs of files that come newest first.
type FileListBuilder struct {
	arena *FileArena
	codec DeletesCodec
	// runs has the pages of each finished run, and run those of the one at hand. open is its last, or nil.
	runs [][]*filePage
	run  []*filePage
	open *filePage
	// heads and details are those of an open page that is to be spilled.
	heads, details []byte
	spiller        *pageSpiller
}

// filePage is some neighbouring files of a list.
type filePage struct {
	mu sync.Mutex
	// held has the files that are in memory. In a spilled page it has nil for the others, or is nil itself.
	held []*File

	// The rest is for a spilled page: where its parts lie, and the memory that the files not yet held would take.
	isSpilled    bool
	codec        DeletesCodec
	count        int
	heads        block
	details      block
	pendingBytes int64
}

// NewFileListBuilder returns a builder, which must be closed. The builders of one arena take turns with each other and
// with Keep. The codec may be nil if no file has deletes.
func NewFileListBuilder(arena *FileArena, codec DeletesCodec) *FileListBuilder {
	return &FileListBuilder{arena: arena, codec: codec}
}

// Add puts a copy of a file at the end of the run at hand.
func (b *FileListBuilder) Add(file *File, details Details) error {
	if b.open == nil {
		b.open = &filePage{}
		b.run = append(b.run, b.open)
		if b.arena.pool != nil && b.arena.charged() > listedFileBytes {
			b.open.isSpilled, b.open.codec = true, b.codec
		}
	}
	page := b.open
	if !page.isSpilled {
		kept, err := b.arena.Keep(*file, details)
		page.held = append(page.held, kept)
		if len(page.held) == filesPerPage {
			b.open = nil
		}
		return err
	}
	page.count, page.pendingBytes = page.count+1, page.pendingBytes+sizeOf(file)+int64(len(file.Partition))
	b.heads = b.appendHead(b.heads, file, len(b.details))
	b.details = appendDetails(b.details, details)
	if len(b.heads)+len(b.details) < pageBytes {
		return nil
	}
	return b.endPage()
}

// EndRun starts a run of files that are older than those so far.
func (b *FileListBuilder) EndRun() error {
	if b.run != nil {
		b.runs, b.run = append(b.runs, b.run), nil
	}
	return b.endPage()
}

func (b *FileListBuilder) endPage() (err error) {
	page := b.open
	b.open = nil
	if page == nil || !page.isSpilled {
		return nil
	}
	if b.spiller == nil {
		b.spiller, err = startSpiller(b.arena)
		if err != nil {
			return err
		}
	}
	b.heads, b.details, err = b.spiller.spill(page, b.heads, b.details)
	return err
}

// Finish seals the arena, and returns what a Snapshot takes: a plain slice, unless something was spilled.
func (b *FileListBuilder) Finish() (spilled *FileList, files []*File, err error) {
	if err := b.EndRun(); err != nil {
		return nil, nil, err
	}
	slices.Reverse(b.runs)
	pages := slices.Concat(b.runs...)
	if b.spiller != nil {
		spilled, err = &FileList{pages: pages}, b.Close()
	} else {
		for _, page := range pages {
			files = append(files, page.held...)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return spilled, slices.Clip(files), b.arena.Seal()
}

// Close waits for the pages that are being spilled.
func (b *FileListBuilder) Close() error {
	spiller := b.spiller
	b.spiller = nil
	if spiller == nil {
		return nil
	}
	return spiller.stop()
}

// A head is some numbers of eight bytes, the last three of which are the lengths of the texts that follow.
const headBytes = 8 * 8

func (b *FileListBuilder) appendHead(to []byte, file *File, detailsOffset int) []byte {
	for _, number := range [...]int64{
		file.Size, file.Modified, file.rowsPlusOne, int64(file.Spec), int64(detailsOffset),
		int64(len(file.Path)), int64(len(file.Partition)), 0,
	} {
		to = binary.LittleEndian.AppendUint64(to, uint64(number))
	}
	deletesLength := len(to) - 8
	to = append(append(to, file.Path...), file.Partition...)
	if start := len(to); file.Deletes != nil {
		to = b.codec.Append(to, file.Deletes)
		binary.LittleEndian.PutUint64(to[deletesLength:], uint64(len(to)-start))
	}
	return to
}

// read returns the files of the page. Those of a spilled one share their texts, and unpack their details together.
func (p *filePage) read() ([]*File, error) {
	if !p.isSpilled {
		return p.held, nil
	}
	heads, err := p.heads.load()
	if err != nil {
		return nil, err
	}
	details := &block{unpack: sync.OnceValues(p.details.load)}
	files, pointers := make([]File, p.count), make([]*File, p.count)
	for i := range files {
		head := unsafe.Slice(unsafe.StringData(heads), headBytes)
		number := func(at int) int64 { return int64(binary.LittleEndian.Uint64(head[8*at:])) }
		heads = heads[headBytes:]
		text := func(at int) (taken string) {
			taken, heads = heads[:number(at)], heads[number(at):]
			return taken
		}
		files[i] = File{
			Size: number(0), Modified: number(1), rowsPlusOne: number(2), Spec: int32(number(3)),
			block: details, offset: int(number(4)), Path: text(5), Partition: text(6),
		}
		if deletes := text(7); deletes != "" {
			files[i].Deletes = p.codec.Decode(deletes)
		}
		pointers[i] = &files[i]
	}
	return pointers, nil
}

// hold returns the files that keep accepts, and leaves them in memory.
func (p *filePage) hold(keep func(*File) bool) (kept []*File, _ error) {
	files, err := p.read()
	if err != nil {
		return nil, err
	}
	for i, file := range files {
		if !keep(file) {
			continue
		}
		if p.isSpilled {
			file, err = p.holdAt(i, *file)
			if err != nil {
				return nil, err
			}
		}
		kept = append(kept, file)
	}
	return kept, nil
}

func (p *filePage) holdAt(i int, file File) (*File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == nil {
		p.held = make([]*File, p.count)
	}
	if p.held[i] != nil {
		return p.held[i], nil
	}
	size := sizeOf(&file) + int64(len(file.Partition))
	if err := p.details.arena.Charge(size); err != nil {
		return nil, err
	}
	file.Path, file.Partition, file.block = strings.Clone(file.Path), strings.Clone(file.Partition), &p.details
	p.held[i], p.pendingBytes = &file, p.pendingBytes-size
	return &file, nil
}

// checkRoom returns an error if the pool has no room for all the files of some pages.
func checkRoom(pages []*filePage) error {
	var arena *FileArena
	var size int64
	for _, page := range pages {
		if page.isSpilled {
			page.mu.Lock()
			arena, size = page.details.arena, size+page.pendingBytes
			page.mu.Unlock()
		}
	}
	if arena == nil {
		return nil
	}
	if err := arena.Charge(size); err != nil {
		return err
	}
	return arena.Charge(-size)
}
