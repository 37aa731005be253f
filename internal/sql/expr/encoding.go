package expr

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

func encodingFunctions() []function {
	return []function{
		{"md5", 1, 1, func(c *checker, a []*node) *node {
			return c.apply("md5", textType, digest(md5.New), c.bytes(a[0]))
		}},
		{"sha2", 2, 2, (*checker).sha2},
		{"hex", 1, 1, (*checker).hex},
		{"unhex", 1, 1, func(c *checker, a []*node) *node {
			return c.orNull("unhex", binaryType, unhex, c.string(a[0]))
		}},
		{"base64", 1, 1, func(c *checker, a []*node) *node {
			return c.apply("base64", textType, writing(appendBase64), c.bytes(a[0]))
		}},
		{"unbase64", 1, 1, func(c *checker, a []*node) *node {
			return c.apply("unbase64", binaryType, checkedUnary(unbase64), c.string(a[0]))
		}},
	}
}

func (c *checker) bytes(n *node) *node {
	return c.want(n, "text or bytes", func(t arrow.DataType) bool { return classOf(t) == stringClass }, textType)
}

func digest(newHash func() hash.Hash) kernel {
	return func(args []vector) (vector, error) {
		h := newHash()
		var sum []byte
		return writing(func(dst []byte, s string) []byte {
			h.Reset()
			h.Write([]byte(s))
			sum = h.Sum(sum[:0])
			return hex.AppendEncode(dst, sum)
		})(args)
	}
}

func (c *checker) sha2(args []*node) *node {
	bits := c.convert(c.integer(args[1]), intType)
	newHash, ok := map[value.Value]func() hash.Hash{
		int64(0): sha256.New, int64(224): sha256.New224, int64(256): sha256.New,
		int64(384): sha512.New384, int64(512): sha512.New,
	}[bits.value]
	if !ok { // Spark would give null in every row
		c.fail(args[1].at, "expected 224, 256, 384 or 512")
	}
	return c.apply("sha2", textType, digest(newHash), c.bytes(args[0]), bits)
}

func (c *checker) hex(args []*node) *node {
	if isInteger(args[0].typ) {
		k := writing(func(dst []byte, v int64) []byte { return fmt.Appendf(dst, "%X", uint64(v)) })
		return c.apply("hex", textType, k, c.convert(args[0], bigintType))
	}
	k := writing(func(dst []byte, s string) []byte { return fmt.Appendf(dst, "%X", s) })
	return c.apply("hex", textType, k, c.bytes(args[0]))
}

func unhex(digits string) (string, bool) {
	decoded, err := hex.DecodeString("0"[:len(digits)%2] + digits)
	return string(decoded), err == nil
}

// appendBase64 breaks lines as MIME does.
func appendBase64(dst []byte, s string) []byte {
	const bytesPerLine = 57
	for ; len(s) > bytesPerLine; s = s[bytesPerLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, []byte(s[:bytesPerLine])), "\r\n"...)
	}
	return base64.StdEncoding.AppendEncode(dst, []byte(s))
}

// unbase64 passes over white space. It refuses other stray characters, which Spark would drop and so change the bytes.
func unbase64(s string) (string, string) {
	encoding := base64.RawStdEncoding
	if strings.Contains(s, "=") {
		encoding = base64.StdEncoding
	}
	decoded, err := encoding.DecodeString(strings.Join(strings.Fields(s), ""))
	return string(decoded), unless(err == nil, "is not Base64")
}
