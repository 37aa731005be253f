//go:build !linux && !windows

package memlimit

import "os"

func createNameless(string) (*os.File, bool) { return nil, false }
