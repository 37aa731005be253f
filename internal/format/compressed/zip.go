package compressed

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// IsZip reports whether a file starts like a ZIP archive, which may have no members.
func IsZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

// Archive is a ZIP archive. Its members are only ever read, so their names are not paths.
type Archive struct {
	Name    string
	Members []*zip.File
}

// OpenZip reads the list of an archive's members.
func OpenZip(name string, file blob.Reader) (*Archive, error) {
	// A damaged archive can place a member outside the file, also before its start.
	archive, err := zip.NewReader(io.NewSectionReader(file, 0, file.Size()), file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, errs.Data.Errorf("%s is damaged or cut short: it is not a whole ZIP archive or Excel workbook (%v)",
			name, err)
	}
	return &Archive{name, archive.File}, nil
}

// Find returns the member of a name, in any case, or nil.
func (a *Archive) Find(name string) *zip.File {
	for _, member := range a.Members {
		if strings.EqualFold(strings.ReplaceAll(member.Name, `\`, "/"), name) {
			return member
		}
	}
	return nil
}

// Open returns the content of a member. Its checksum is checked at its end.
func (a *Archive) Open(member *zip.File) (io.Reader, error) {
	const encrypted = 1
	if member.Flags&encrypted != 0 {
		return nil, errs.Data.Errorf("%s is protected by a password; unpack it first", a.Name)
	}
	d := &decompressor{name: a.Name, codec: "ZIP"}
	var err error
	d.Reader, err = member.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, errs.Data.Errorf("%s is compressed by another method than Deflate; unpack it first", a.Name)
	}
	if err != nil {
		return nil, d.blame(err)
	}
	return d, nil
}
