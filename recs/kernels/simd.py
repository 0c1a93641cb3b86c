"""A vector of 16 floats for numba, and a quad of 4, on LLVM's portable vector type.

LLVM maps it to one AVX-512 register, two of AVX2, or four of SSE or NEON. Arrays are C-ordered
float32, and are addressed by flat index with no bounds check.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from recs.kernels.compiler import intrinsic

LANES = 16

INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)


def padded(width: int) -> int:
    """`width`, rounded up to whole vectors."""
    return -(-width // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    size = int(np.prod(shape))
    block = np.zeros(size + LANES, np.float32)
    start = -block.ctypes.data % 64 // 4
    return block[start : start + size].reshape(shape)


class VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(name=f"Vector{lanes}")
        self.lanes = lanes


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, ir.VectorType(ir.FloatType(), numba_type.lanes))


VECTOR, QUAD = VectorType(LANES), VectorType(4)


def emit(result: Any, arguments: tuple[Any, ...], build: Callable[..., Any]) -> tuple[Any, Any]:
    """An intrinsic's signature and code. `build` gets each array as a pointer to its data."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plain = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        made = build(builder, *plain)
        return context.get_dummy_value() if result is types.void else made

    return result(*arguments), generate


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def address(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def fetch(builder: Any, data: Any, at: Any, locality: int = 3) -> None:
    """Ask for a line to be cached: at locality 3 in the nearest cache. Any address is safe."""
    place = address(builder, data, at, ir.IntType(8))
    call(builder, "llvm.prefetch.p0", ir.VoidType(), place, INT(0), INT(locality), INT(1))


def pick(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(INT, len(lanes)), lanes))


def spread(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, INT(0))
    return pick(builder, first, first, [0] * LANES)


def _fold(builder: Any, left: Any, right: Any, run: int, lanes: int) -> Any:
    """Add neighbouring runs of `run` lanes, among the first `lanes` of left and right joined."""
    first = [lane for lane in range(lanes) if lane // run % 2 == 0]
    second = [lane + run for lane in first]
    return builder.fadd(pick(builder, left, right, first), pick(builder, left, right, second))


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def build(builder: Any, data: Any, at: Any) -> Any:
        return builder.load(address(builder, data, at, FLOATS), align=4)

    return emit(VECTOR, (array, types.intp), build)


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def build(builder: Any, data: Any, at: Any, vector: Any) -> None:
        builder.store(vector, address(builder, data, at, FLOATS), align=4)

    return emit(types.void, (array, types.intp, VECTOR), build)


@intrinsic
def element(_: Any, array: Any, at: Any) -> Any:
    """One entry by flat index, without the test for a negative index."""
    return emit(array.dtype, (array, types.intp), lambda b, data, at: b.load(b.gep(data, [at])))


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    return emit(types.void, (array, types.intp), fetch)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return emit(VECTOR, (types.float32,), spread)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend, lane by lane."""
    name = f"llvm.fmuladd.v{LANES}f32"
    return emit(VECTOR, (VECTOR,) * 3, lambda b, *values: call(b, name, FLOATS, *values))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return emit(left, (left, right), lambda b, *values: getattr(b, instruction)(*values))

    @overload(operation, jit_options={"forceinline": True})
    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, VectorType) and left == right else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def build(builder: Any, vector: Any) -> Any:
        while (lanes := vector.type.count) > 1:
            vector = _fold(builder, vector, vector, lanes // 2, lanes)
        return builder.extract_element(vector, INT(0))

    return emit(types.float32, (vector,), build)


@intrinsic
def totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four vectors' sums as a quad, in half the steps that `total` would take."""

    def build(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        def join(left: Any, right: Any, run: int) -> Any:
            """Within each four lanes, runs from left and right by turns, folded in half."""
            own = [0, LANES, 1, LANES + 1] if run == 1 else [0, 1, LANES, LANES + 1]
            low = [first + lane for first in range(0, LANES, 4) for lane in own]
            high = pick(builder, left, right, [lane + 2 for lane in low])
            return builder.fadd(pick(builder, left, right, low), high)

        quads = join(join(a, b, 1), join(c, d, 1), 2)
        halves = _fold(builder, quads, quads, 8, 16)
        return _fold(builder, halves, halves, 4, 8)

    return emit(QUAD, (VECTOR,) * 4, build)


@intrinsic
def load_quad(_: Any, array: Any, at: Any, count: Any) -> Any:
    """`count` floats, from one to four, and then zeros."""

    def build(builder: Any, data: Any, at: Any, count: Any) -> Any:
        zero, values = ir.FloatType()(0), ir.VectorType(ir.FloatType(), 4)(None)
        for k in map(count.type, range(4)):
            real = builder.icmp_signed("<", k, count)
            value = builder.load(builder.gep(data, [builder.select(real, builder.add(at, k), at)]))
            values = builder.insert_element(values, builder.select(real, value, zero), k)
        return values

    return emit(QUAD, (array, types.intp, types.intp), build)


@intrinsic
def splats(_: Any, quad: Any) -> Any:
    """A vector for each lane of `quad`, with that in every lane."""

    def build(builder: Any, quad: Any) -> Any:
        return cgutils.pack_array(
            builder, [pick(builder, quad, quad, [k] * LANES) for k in range(4)]
        )

    return emit(types.UniTuple(VECTOR, 4), (QUAD,), build)


@intrinsic
def reaching(_: Any, vector: Any, floor: Any) -> Any:
    """A bit for each lane of `vector` that is at least that lane of `floor`."""

    def build(builder: Any, vector: Any, floor: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", vector, floor), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return emit(types.int64, (VECTOR, VECTOR), build)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def build(builder: Any, bits: Any) -> Any:
        return call(builder, "llvm.cttz.i64", bits.type, bits, ir.IntType(1)(1))

    return emit(types.int64, (types.int64,), build)


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return emit(types.int64, (types.int64,), lambda b, bits: b.ctpop(bits))
