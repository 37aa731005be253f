#include "textflag.h"

// QUARTERS compares V4 to V7 with a register. Each byte that is equal keeps its bit from V8, and two rounds of
// adding neighbours leave four bits of the mask in each byte of out.
#define QUARTERS(wanted, out) \
	VCMEQ V4.B16, wanted, V16.B16;   \
	VCMEQ V5.B16, wanted, V17.B16;   \
	VCMEQ V6.B16, wanted, V18.B16;   \
	VCMEQ V7.B16, wanted, V19.B16;   \
	VAND  V8.B16, V16.B16, V16.B16;  \
	VAND  V8.B16, V17.B16, V17.B16;  \
	VAND  V8.B16, V18.B16, V18.B16;  \
	VAND  V8.B16, V19.B16, V19.B16;  \
	VADDP V17.B16, V16.B16, V16.B16; \
	VADDP V19.B16, V18.B16, V18.B16; \
	VADDP V18.B16, V16.B16, out

// func findNEON(dst *Masks, data *byte, blocks int, wanted *[4]byte)
TEXT ·findNEON(SB), NOSPLIT, $0-32
	MOVD  dst+0(FP), R0
	MOVD  data+8(FP), R1
	MOVD  blocks+16(FP), R2
	MOVD  wanted+24(FP), R3
	VLD4R (R3), [V0.B16, V1.B16, V2.B16, V3.B16]
	MOVD  $0x8040201008040201, R4
	VDUP  R4, V8.D2

block:
	VLD1.P 64(R1), [V4.B16, V5.B16, V6.B16, V7.B16]
	QUARTERS(V0.B16, V20.B16)
	QUARTERS(V1.B16, V21.B16)
	QUARTERS(V2.B16, V22.B16)
	QUARTERS(V3.B16, V23.B16)
	VADDP  V21.B16, V20.B16, V24.B16
	VADDP  V23.B16, V22.B16, V25.B16
	VST1.P [V24.B16, V25.B16], 32(R0)
	SUBS   $1, R2, R2
	BNE    block
	RET
