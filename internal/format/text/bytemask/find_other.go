//go:build !amd64 && !arm64

package bytemask

func find(dst []Masks, data []byte, wanted *[4]byte) { findPortably(dst, data, wanted) }
