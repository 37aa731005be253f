package delta

import (
	"encoding/binary"
	"math"
	"strings"
)

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// encodeZ85 pads the data with zeros to a multiple of four bytes.
func encodeZ85(data []byte) string {
	text := make([]byte, (len(data)+3)/4*5)
	for group := range len(text) / 5 {
		var word [4]byte
		copy(word[:], data[group*4:])
		n := binary.BigEndian.Uint32(word[:])
		for i := 4; i >= 0; i-- {
			text[group*5+i], n = z85Digits[n%85], n/85
		}
	}
	return string(text)
}

func decodeZ85(text string) ([]byte, bool) {
	data := make([]byte, 0, len(text)/5*4)
	for ; len(text) >= 5; text = text[5:] {
		var n uint64
		for i := range 5 {
			digit := strings.IndexByte(z85Digits, text[i])
			n = n*85 + uint64(digit)
			if digit < 0 || n > math.MaxUint32 {
				return nil, false
			}
		}
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	return data, text == ""
}
