//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Text mixes short literals and copies in an order that no processor predicts. So the loop works out both readings of
// a token, chooses with conditional moves, and always moves quickBytes.
//
// SI is the token, AX its tag, and DI its place. R8 is the tags, R9 the start of dst, and R10 and R11 the limits.
TEXT ·decodeTokens(SB), NOSPLIT, $0-88
	MOVQ dst_base+0(FP), R9
	MOVQ dst_len+8(FP), R11
	LEAQ -const_quickMargin(R9)(R11*1), R11
	MOVQ block_base+24(FP), SI
	MOVQ block_len+32(FP), R10
	LEAQ -const_quickMargin(SI)(R10*1), R10
	MOVQ place+48(FP), DI
	ADDQ R9, DI
	ADDQ at+56(FP), SI
	MOVQ tags+64(FP), R8

next:
	MOVBLZX (SI), AX
	CMPQ    SI, R10
	JAE     done
	CMPQ    DI, R11
	JAE     done
	PCALIGN $64

quick:
	MOVWLZX 1(SI), BX
	MOVWLZX quickTag_mask(R8)(AX*8), CX
	MOVWLZX quickTag_high(R8)(AX*8), DX
	ANDL    CX, BX
	ADDL    DX, BX                            // the offset
	CMPW    BX, quickTag_leastOffset(R8)(AX*8)
	JB      unusual
	MOVQ    DI, R12
	SUBQ    BX, R12                           // the source of a copy
	CMPQ    R12, R9
	JLT     done
	MOVWLZX quickTag_length(R8)(AX*8), BX
	MOVL    AX, CX
	SHRL    $2, CX
	LEAQ    1(SI), R13
	ANDL    $3, AX
	MOVBLZX 1(R13)(CX*1), DX                  // the tag after a literal
	LEAQ    (R13)(AX*1), SI
	MOVBLZX (R13)(AX*1), AX                   // the tag after a copy
	LEAQ    1(R13)(CX*1), CX
	CMOVLEQ DX, AX
	CMOVQEQ CX, SI
	CMOVQEQ R13, R12
	MOVOU   (R12), X0
	MOVOU   16(R12), X1
	MOVOU   X0, (DI)
	MOVOU   X1, 16(DI)
	ADDQ    BX, DI
	CMPQ    SI, R10
	JAE     done
	CMPQ    DI, R11
	JB      quick

done:
	SUBQ R9, DI
	SUBQ block_base+24(FP), SI
	MOVQ DI, endPlace+72(FP)
	MOVQ SI, endAt+80(FP)
	RET

unusual:
	MOVL AX, CX
	SHRL $2, CX
	INCL CX      // the length, unless the token is a copy with a short offset
	MOVL AX, DX
	ANDL $3, DX
	JZ   literal
	CMPL DX, $const_snappyCopy2
	JA   done
	JB   shortOffset
	MOVWLZX 1(SI), BX
	JMP  copy

shortOffset:
	MOVWLZX quickTag_length(R8)(AX*8), CX

copy:
	TESTL BX, BX
	JZ    done
	MOVQ  DI, R12
	SUBQ  BX, R12
	CMPQ  R12, R9
	JLT   done
	LEAQ  1(SI)(DX*1), SI
	ADDQ  DI, CX          // the end of the copy

	// A pattern of less than 16 bytes doubles with each move.
widen:
	CMPQ  BX, $16
	JAE   move
	MOVOU (R12), X0
	MOVOU X0, (DI)
	ADDQ  BX, DI
	ADDQ  BX, BX
	CMPQ  DI, CX
	JB    widen
	MOVQ  CX, DI
	JMP   next

literal:
	CMPL CX, $const_snappyShortLiteral
	JA   done
	LEAQ 1(SI), R12
	LEAQ (R12)(CX*1), SI
	ADDQ DI, CX

move:
	MOVOU (R12), X0
	MOVOU X0, (DI)
	MOVOU 16(R12), X0
	MOVOU X0, 16(DI)
	MOVOU 32(R12), X0
	MOVOU X0, 32(DI)
	MOVOU 48(R12), X0
	MOVOU X0, 48(DI)
	MOVQ  CX, DI
	JMP   next
