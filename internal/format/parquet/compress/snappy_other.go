//go:build !amd64 || purego

package compress

const hasSnappyAssembly = false

func decodeTokens(_, _ []byte, place, at int, _ *[256]quickTag) (endPlace, endAt int) {
	return place, at
}

func adjustTokensQuickly(*SnappyPatcher, int, int) {}

func passTokensQuickly(*SnappyCutter, *[256]snappyTag, int, int) {}
