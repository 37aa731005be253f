//go:build !purego

package compress

const hasSnappyAssembly = true

// decodeTokens decodes from a byte of the block to a place of dst, and returns where it stopped: within quickMargin of
// the end of either, or at a token that is a long literal, a far copy or not valid.
//
//go:noescape
func decodeTokens(dst, block []byte, place, at int, tags *[256]quickTag) (endPlace, endAt int)

// These do what their portable twins do, but stop within quickMargin of the end of the block.

//go:noescape
func adjustTokensQuickly(p *SnappyPatcher, shift, end int)

//go:noescape
func passTokensQuickly(c *SnappyCutter, tags *[256]snappyTag, start, end int)
