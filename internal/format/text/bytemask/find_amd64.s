#include "textflag.h"

// MASK stores at an offset from DI which bytes of Y4 and Y5 equal those of a register.
#define MASK(wanted, offset) \
	VPCMPEQB  Y4, wanted, Y6; \
	VPCMPEQB  Y5, wanted, Y7; \
	VPMOVMSKB Y6, AX;         \
	VPMOVMSKB Y7, BX;         \
	SHLQ      $32, BX;        \
	ORQ       BX, AX;         \
	MOVQ      AX, offset(DI)

// func findAVX2(dst *Masks, data *byte, blocks int, wanted *[4]byte)
TEXT ·findAVX2(SB), NOSPLIT, $0-32
	MOVQ         dst+0(FP), DI
	MOVQ         data+8(FP), SI
	MOVQ         blocks+16(FP), CX
	MOVQ         wanted+24(FP), AX
	VPBROADCASTB 0(AX), Y0
	VPBROADCASTB 1(AX), Y1
	VPBROADCASTB 2(AX), Y2
	VPBROADCASTB 3(AX), Y3

block:
	VMOVDQU (SI), Y4
	VMOVDQU 32(SI), Y5
	MASK(Y0, 0)
	MASK(Y1, 8)
	MASK(Y2, 16)
	MASK(Y3, 24)
	ADDQ    $64, SI
	ADDQ    $32, DI
	DECQ    CX
	JNZ     block
	VZEROUPPER
	RET
