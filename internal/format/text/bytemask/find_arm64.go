package bytemask

func find(dst []Masks, data []byte, wanted *[4]byte) { findNEON(&dst[0], &data[0], len(dst), wanted) }

//go:noescape
func findNEON(dst *Masks, data *byte, blocks int, wanted *[4]byte)
