package bytemask

import "golang.org/x/sys/cpu"

func find(dst []Masks, data []byte, wanted *[4]byte) {
	if cpu.X86.HasAVX2 {
		findAVX2(&dst[0], &data[0], len(dst), wanted)
	} else {
		findPortably(dst, data, wanted)
	}
}

//go:noescape
func findAVX2(dst *Masks, data *byte, blocks int, wanted *[4]byte)
