"""Sixteen running sums of small-integer products, which cost half of what floats would."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target

from recs.kernels.compiler import intrinsic
from recs.kernels.simd import FLOATS, INT, LANES, VECTOR, call, emit, pick

# The sums travel in a float vector's bits. `splat(0)` starts them, and `to_floats` reads them.
_SUMS = ir.VectorType(INT, LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
# What the CPU must have, x86's instruction for pairs of products, and its lanes. Widest first.
_MULTIPLY_ADD = (
    ("+avx512bw", "avx512.pmaddw.d.512", 16),
    ("+avx2", "avx2.pmadd.wd", 8),
    ("", "sse2.pmadd.wd", 4),
)


@intrinsic
def load_pairs(_: Any, array: Any, at: Any) -> Any:
    """Two int8 for each lane, widened to int16."""

    def build(builder: Any, data: Any, at: Any) -> Any:
        packed = ir.VectorType(ir.IntType(8), 2 * LANES).as_pointer()
        values = builder.load(builder.bitcast(builder.gep(data, [at]), packed), align=1)
        return builder.bitcast(builder.sext(values, _SHORTS), FLOATS)

    return emit(VECTOR, (array, types.intp), build)


@intrinsic
def add_products(_: Any, sums: Any, pairs: Any, array: Any, at: Any) -> Any:
    """Add to each lane its pair's product with the two int16 at `array[at]`."""

    def build(builder: Any, sums: Any, pairs: Any, data: Any, at: Any) -> Any:
        pair = builder.load(builder.bitcast(builder.gep(data, [at]), INT.as_pointer()), align=2)
        first = builder.insert_element(_SUMS(ir.Undefined), pair, INT(0))
        factors = builder.bitcast(pick(builder, first, first, [0] * LANES), _SHORTS)
        products = _pair_products(builder, builder.bitcast(pairs, _SHORTS), factors)
        return builder.bitcast(builder.add(builder.bitcast(sums, _SUMS), products), FLOATS)

    return emit(VECTOR, (VECTOR, VECTOR, array, types.intp), build)


@intrinsic
def to_floats(_: Any, sums: Any) -> Any:
    return emit(VECTOR, (VECTOR,), lambda b, sums: b.sitofp(b.bitcast(sums, _SUMS), FLOATS))


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """x86 has one instruction for this, which LLVM does not reliably find by itself."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    if not triple.startswith("x86_64"):
        wide = ir.VectorType(INT, 2 * LANES)
        products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
        even, odd = (list(range(start, 2 * LANES, 2)) for start in (0, 1))
        return builder.add(
            pick(builder, products, products, even), pick(builder, products, products, odd)
        )
    name, lanes = next(choice for needs, *choice in _MULTIPLY_ADD if needs in features)
    pieces = []
    for start in range(0, 2 * LANES, 2 * lanes):
        part = list(range(start, start + 2 * lanes))
        sides = (pick(builder, side, side, part) for side in (left, right))
        pieces.append(call(builder, f"llvm.x86.{name}", ir.VectorType(INT, lanes), *sides))
    while len(pieces) > 1:
        both = list(range(2 * pieces[0].type.count))
        pieces = [
            pick(builder, pieces[at], pieces[at + 1], both) for at in range(0, len(pieces), 2)
        ]
    return pieces[0]
