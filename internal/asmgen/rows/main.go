// Command rows writes the AVX2 routines of internal/dcop/internal/rows.
//
// Each takes a number of cells that is a positive multiple of four. AVX2 has
// neither a saturating sum nor a minimum of 64-bit integers, so both are a
// comparison and a blend.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are rows.Limit and rows.Forbidden.
const limit, forbidden = 1 << 61, 1<<62 - 1

// source emits what precedes the loop, and returns what emits the second term
// of the four sums at position i.
type source func() func(i reg.Register) Op

func pointer(name string) reg.Register { return Load(Param(name), GP64()) }

func at(base, i reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 8} }

func broadcast(r reg.Register) reg.VecVirtual {
	y := YMM()
	VMOVQ(r, y.AsX())
	VPBROADCASTQ(y.AsX(), y)
	return y
}

func immediate(value uint64) reg.VecVirtual {
	r := GP64()
	MOVQ(U64(value), r)
	return broadcast(r)
}

func row() func(reg.Register) Op {
	b := pointer("b")
	return func(i reg.Register) Op { return at(b, i) }
}

func constant() func(reg.Register) Op {
	c := broadcast(Load(Param("c"), GP64()))
	return func(reg.Register) Op { return c }
}

// gathered loads cell by cell: VPGATHERQQ is microcoded on AMD processors, and
// on Intel ones that are patched against Downfall.
func gathered() func(reg.Register) Op {
	b, index := pointer("b"), pointer("index")
	return func(i reg.Register) Op {
		halves := [2]reg.VecVirtual{YMM(), YMM()}
		for h, half := range halves {
			first, second := GP64(), GP64()
			MOVQ(at(index, i).Offset(16*h), first)
			MOVQ(at(index, i).Offset(16*h+8), second)
			VMOVQ(at(b, first), half.AsX())
			VPINSRQ(U8(1), at(b, second), half.AsX(), half.AsX())
		}
		VINSERTI128(U8(1), halves[1].AsX(), halves[0], halves[0])
		return halves[0]
	}
}

// routine emits dst = a + the source or, with keepLeast, the least of that and dst.
func routine(name, parameters string, second source, keepLeast bool) {
	TEXT(name, NOSPLIT, "func(dst, a *int64, n int, "+parameters+")")
	Pragma("noescape")
	dst, a, n := pointer("dst"), pointer("a"), Load(Param("n"), GP64())
	term := second()
	largest, top := immediate(limit-1), immediate(forbidden)
	i := GP64()
	XORQ(i, i)

	Label("loop")
	sum, mask := YMM(), YMM()
	VMOVDQU(at(a, i), sum)
	VPADDQ(term(i), sum, sum)
	VPCMPGTQ(largest, sum, mask)
	VBLENDVPD(mask, top, sum, sum)
	if keepLeast {
		old := YMM()
		VMOVDQU(at(dst, i), old)
		VPCMPGTQ(old, sum, mask)
		VBLENDVPD(mask, old, sum, sum)
	}
	VMOVDQU(sum, at(dst, i))
	ADDQ(U8(4), i)
	CMPQ(i, n)
	JLT(LabelRef("loop"))
	VZEROUPPER()
	RET()
}

func main() {
	ConstraintExpr("!purego")
	routine("addAVX2", "b *int64", row, false)
	routine("addConstantAVX2", "c int64", constant, false)
	routine("addGatheredAVX2", "b *int64, index *int", gathered, false)
	routine("minSumAVX2", "b *int64", row, true)
	Generate()
}
