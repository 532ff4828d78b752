// Command kernel writes the AVX2 routines of internal/solve/kernel.
//
// No routine fuses a multiplication with an addition, so each gives the same
// bits as its portable twin.
package main

import (
	"log"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// arithmetic is the instructions for one operand width.
type arithmetic struct {
	move          func(src, dst Op)
	add, mul, min func(...Op)
}

// element is a floating-point type.
type element struct {
	bits           string
	size           int // bytes
	broadcast      func(...Op)
	vector, scalar arithmetic
}

var (
	single = element{"32", 4, VBROADCASTSS,
		arithmetic{func(s, d Op) { VMOVUPS(s, d) }, VADDPS, VMULPS, VMINPS},
		arithmetic{func(s, d Op) { VMOVSS(s, d) }, VADDSS, VMULSS, VMINSS}}
	double = element{"64", 8, VBROADCASTSD,
		arithmetic{func(s, d Op) { VMOVUPD(s, d) }, VADDPD, VMULPD, VMINPD},
		arithmetic{func(s, d Op) { VMOVSD(s, d) }, VADDSD, VMULSD, VMINSD}}
)

// step turns x, which holds elements of the row, into the new value of dst.
type step func(a arithmetic, x reg.Register, dst Mem, constants []reg.Register)

func minPlusScaled(a arithmetic, x reg.Register, dst Mem, c []reg.Register) {
	a.mul(c[0], x, x)
	a.add(c[1], x, x)
	a.min(dst, x, x)
}

func addScaled(a arithmetic, x reg.Register, dst Mem, c []reg.Register) {
	a.mul(c[0], x, x)
	a.add(dst, x, x)
}

func main() {
	ConstraintExpr("!purego")
	elementwise("addScaled", single, addScaled, "scale")
	elementwise("minPlusScaled", double, minPlusScaled, "scale", "add")
	elementwise("addScaled", double, addScaled, "scale")
	addOuter()
	updatePairs()
	Generate()
}

// elementwise emits a function that applies f to n elements of dst and row.
func elementwise(name string, e element, f step, constants ...string) {
	signature := "func(dst, row *float" + e.bits + ", n int"
	for _, c := range constants {
		signature += ", " + c + " float" + e.bits
	}
	TEXT(name+e.bits, NOSPLIT, signature+")")
	Pragma("noescape")
	dst, row, n := Load(Param("dst"), GP64()), Load(Param("row"), GP64()), Load(Param("n"), GP64())
	var wide, narrow []reg.Register
	for _, c := range constants {
		y := YMM()
		// Load would emit a legacy SSE move, which stalls among AVX instructions.
		argument, err := Param(c).Resolve()
		if err != nil {
			log.Fatal(err)
		}
		e.broadcast(argument.Addr, y)
		wide, narrow = append(wide, y), append(narrow, y.AsX())
	}
	loop{"four", e, 32, 4}.emit(f, dst, row, n, wide)
	loop{"one", e, 32, 1}.emit(f, dst, row, n, wide)
	loop{"tail", e, e.size, 1}.emit(f, dst, row, n, narrow)
	VZEROUPPER()
	RET()
}

// loop consumes unroll operands of width bytes at a time, while that many remain.
type loop struct {
	label         string
	element       element
	width, unroll int
}

func (l loop) emit(f step, dst, row, n reg.Register, constants []reg.Register) {
	bytes := l.width * l.unroll
	count := U32(bytes / l.element.size)
	CMPQ(n, count)
	JL(LabelRef(l.label + "_done"))
	Label(l.label)
	for k := range l.unroll {
		a, x := l.element.vector, YMM()
		if l.width == l.element.size {
			a, x = l.element.scalar, XMM()
		}
		at := Mem{Base: dst, Disp: k * l.width}
		a.move(Mem{Base: row, Disp: k * l.width}, x)
		f(a, x, at, constants)
		a.move(x, at)
	}
	ADDQ(U32(bytes), dst)
	ADDQ(U32(bytes), row)
	SUBQ(count, n)
	CMPQ(n, count)
	JGE(LabelRef(l.label))
	Label(l.label + "_done")
}

// addOuter needs rows > 0 and columns a multiple of 8.
func addOuter() {
	TEXT("addOuter32", NOSPLIT, "func(table, u, v *float32, rows, columns int)")
	Pragma("noescape")
	table, u, v := Load(Param("table"), GP64()), Load(Param("u"), GP64()), Load(Param("v"), GP64())
	rows, columns := Load(Param("rows"), GP64()), Load(Param("columns"), GP64())
	Label("row")
	CMPL(Mem{Base: u}, U8(0))
	JE(LabelRef("next"))
	scale, dst, row, n := YMM(), GP64(), GP64(), GP64()
	VBROADCASTSS(Mem{Base: u}, scale)
	MOVQ(table, dst)
	MOVQ(v, row)
	MOVQ(columns, n)
	loop{"four", single, 32, 4}.emit(addScaled, dst, row, n, []reg.Register{scale})
	loop{"one", single, 32, 1}.emit(addScaled, dst, row, n, []reg.Register{scale})
	Label("next")
	LEAQ(Mem{Base: table, Index: columns, Scale: 4}, table)
	ADDQ(U8(4), u)
	DECQ(rows)
	JNZ(LabelRef("row"))
	VZEROUPPER()
	RET()
}

// updatePairs needs n to be a positive multiple of 8.
func updatePairs() {
	TEXT("updatePairs32", NOSPLIT, "func(table, u, v, least *float32, n int)")
	Pragma("noescape")
	table, u, v := Load(Param("table"), GP64()), Load(Param("u"), GP64()), Load(Param("v"), GP64())
	least, n := Load(Param("least"), GP64()), Load(Param("n"), GP64())
	at := func(base, index reg.Register, k int) Mem { return Mem{Base: base, Index: index, Scale: 4, Disp: 4 * k} }
	infinity, bits, j, i := YMM(), GP32(), GP64(), GP64()
	MOVL(U32(0x7f800000), bits)
	VMOVD(bits, infinity.AsX())
	VBROADCASTSS(infinity.AsX(), infinity)
	XORQ(j, j)

	Label("strip")
	uj, vj, low := YMM(), YMM(), []reg.VecVirtual{YMM(), YMM()}
	VMOVUPS(at(u, j, 0), uj)
	VMOVUPS(at(v, j, 0), vj)
	VMOVAPS(infinity, low[0])
	VMOVAPS(infinity, low[1])
	ADDQ(U8(8), j)
	XORQ(i, i)

	Label("rows")
	const unroll = 4
	for k := range unroll {
		x, y, cell := YMM(), YMM(), Mem{Base: table, Disp: 32 * k}
		VBROADCASTSS(at(u, i, k), x)
		VBROADCASTSS(at(v, i, k), y)
		VSUBPS(uj, x, x)
		VSUBPS(y, vj, y)
		VMULPS(y, x, x)
		VADDPS(cell, x, x)
		VMOVUPS(x, cell)
		VMINPS(low[k%2], x, low[k%2])
	}
	ADDQ(U32(32*unroll), table)
	ADDQ(U8(unroll), i)
	CMPQ(i, j)
	JL(LabelRef("rows"))

	VMINPS(low[0], low[1], low[0])
	VMOVUPS(low[0], at(least, j, -8))
	CMPQ(j, n)
	JL(LabelRef("strip"))
	VZEROUPPER()
	RET()
}
