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

// The walks below have the token in SI, its tag in AX and its place in DI. R8 is the tags, R10 the limit of SI, and R11
// the end of the places.

// READ_TOKEN puts the token's snappyTag at (R8)(CX*1), the low part of its offset in BX, the whole offset in R15 and
// the next place in DX. It leaves for done at a token that does not end in time, or that has no offset.
#define READ_TOKEN \
	MOVL    AX, CX                               \
	SHLL    $4, CX                               \
	MOVWLZX 1(SI), BX                            \
	ANDL    snappyTag_mask(R8)(CX*1), BX         \
	MOVL    snappyTag_length(R8)(CX*1), DX       \
	ADDQ    DI, DX                               \
	CMPQ    DX, R11                              \
	JGT     done                                 \
	MOVWLZX snappyTag_high(R8)(CX*1), R15        \
	ADDL    BX, R15                              \
	CMPW    R15, snappyTag_leastOffset(R8)(CX*1) \
	JB      done

// NEXT_TOKEN loads the tag that would follow a literal and the one that would follow a copy before it knows which.
#define NEXT_TOKEN \
	MOVQ    DX, DI          \
	MOVL    AX, CX          \
	SHRL    $2, CX          \
	ANDL    $3, AX          \
	MOVBLZX 2(SI)(CX*1), DX \
	LEAQ    2(SI)(CX*1), CX \
	LEAQ    1(SI)(AX*1), BX \
	MOVBLZX 1(SI)(AX*1), AX \
	CMOVLEQ DX, AX          \
	CMOVQEQ CX, BX          \
	MOVQ    BX, SI

TEXT ·adjustTokensQuickly(SB), NOSPLIT, $0-24
	MOVQ    p+0(FP), R12
	MOVQ    SnappyPatcher_tags(R12), R8
	MOVQ    SnappyPatcher_spanAt(R12), R9
	MOVQ    SnappyPatcher_old(R12), SI
	MOVQ    SnappyPatcher_old+8(R12), R10
	LEAQ    -const_quickMargin(SI)(R10*1), R10
	MOVQ    SnappyPatcher_adjusted(R12), R14
	SUBQ    SI, R14                            // from a token to its adjusted copy
	ADDQ    SnappyPatcher_at(R12), SI
	MOVQ    SnappyPatcher_place(R12), DI
	MOVQ    end+16(FP), R11
	MOVBLZX (SI), AX
	PCALIGN $64

token:
	READ_TOKEN
	CMPQ    R15, DI
	JGT     done
	NEGQ    R15
	ADDQ    R9, R15
	MOVBLZX (R15)(DI*1), R13                      // the span of the first byte that is copied
	CMPB    R13, -1(R15)(DX*1)
	JNE     done
	MOVQ    shift+8(FP), R15
	SUBQ    SnappyPatcher_shifts(R12)(R13*8), R15 // the change of the offset
	ADDQ    R15, BX
	MOVL    snappyTag_mask(R8)(CX*1), R13
	CMPQ    BX, R13
	JA      done
	SHLL    $8, R15
	ADDL    (SI), R15
	MOVL    R15, (SI)(R14*1)
	NEXT_TOKEN
	CMPQ    SI, R10
	JB      token

done:
	SUBQ SnappyPatcher_old(R12), SI
	MOVQ SI, SnappyPatcher_at(R12)
	MOVQ DI, SnappyPatcher_place(R12)
	RET

TEXT ·passTokensQuickly(SB), NOSPLIT, $0-32
	MOVQ    c+0(FP), R12
	MOVQ    tags+8(FP), R8
	MOVQ    start+16(FP), R9
	MOVQ    end+24(FP), R11
	MOVQ    SnappyCutter_old(R12), SI
	MOVQ    SnappyCutter_old+8(R12), R10
	LEAQ    -const_quickMargin(SI)(R10*1), R10
	ADDQ    SnappyCutter_at(R12), SI
	MOVQ    SnappyCutter_place(R12), DI
	MOVBLZX (SI), AX
	PCALIGN $64

token:
	READ_TOKEN
	ADDQ R9, R15
	CMPQ R15, DI
	JGT  done
	NEXT_TOKEN
	CMPQ SI, R10
	JB   token

done:
	SUBQ SnappyCutter_old(R12), SI
	MOVQ SI, SnappyCutter_at(R12)
	MOVQ DI, SnappyCutter_place(R12)
	RET
