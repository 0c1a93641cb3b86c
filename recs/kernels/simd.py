"""A vector of 16 floats for numba, on LLVM's portable vector type.

LLVM maps it to one AVX-512 register, two of AVX2, or four of SSE or NEON. Arrays are C-ordered
float32, and are addressed by flat index with no bounds check.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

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
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, FLOATS)


VECTOR = VectorType()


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


def _address(builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), FLOATS.as_pointer())


def pick(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(INT, len(lanes)), lanes))


def _fold(builder: Any, left: Any, right: Any, run: int, lanes: int) -> Any:
    """Add neighbouring runs of `run` lanes, among the first `lanes` of left and right joined."""
    first = [lane for lane in range(lanes) if lane // run % 2 == 0]
    second = [lane + run for lane in first]
    return builder.fadd(pick(builder, left, right, first), pick(builder, left, right, second))


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def build(builder: Any, data: Any, at: Any) -> Any:
        return builder.load(_address(builder, data, at), align=4)

    return emit(VECTOR, (array, types.intp), build)


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def build(builder: Any, data: Any, at: Any, vector: Any) -> None:
        builder.store(vector, _address(builder, data, at), align=4)

    return emit(types.void, (array, types.intp, VECTOR), build)


@intrinsic
def element(_: Any, array: Any, at: Any) -> Any:
    """One entry by flat index, without the test for a negative index."""
    return emit(array.dtype, (array, types.intp), lambda b, data, at: b.load(b.gep(data, [at])))


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    def build(builder: Any, data: Any, at: Any) -> None:
        address = builder.bitcast(builder.gep(data, [at]), cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    return emit(types.void, (array, types.intp), build)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""

    def build(builder: Any, value: Any) -> Any:
        first = builder.insert_element(FLOATS(ir.Undefined), value, INT(0))
        return pick(builder, first, first, [0] * LANES)

    return emit(VECTOR, (types.float32,), build)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend, lane by lane."""
    name = f"llvm.fmuladd.v{LANES}f32"
    return emit(VECTOR, (VECTOR,) * 3, lambda b, *values: call(b, name, FLOATS, *values))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def build(builder: Any, vector: Any) -> Any:
        for run in (8, 4, 2, 1):
            vector = _fold(builder, vector, vector, run, 2 * run)
        return builder.extract_element(vector, INT(0))

    return emit(types.float32, (VECTOR,), build)


@intrinsic
def totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four vectors' sums, in half the steps that `total` would take."""

    def build(builder: Any, *vectors: Any) -> Any:
        a, b, c, d = (_fold(builder, vector, vector, 8, 16) for vector in vectors)
        pairs = [0, 2, 8, 10, 4, 6, 12, 14]  # x86's horizontal add

        def join(left: Any, right: Any) -> Any:
            odd = pick(builder, left, right, [lane + 1 for lane in pairs])
            return builder.fadd(pick(builder, left, right, pairs), odd)

        halves = join(join(a, b), join(c, d))
        sums = _fold(builder, halves, halves, 4, 8)
        return cgutils.pack_array(
            builder, [builder.extract_element(sums, INT(k)) for k in range(4)]
        )

    return emit(types.UniTuple(types.float32, 4), (VECTOR,) * 4, build)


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
