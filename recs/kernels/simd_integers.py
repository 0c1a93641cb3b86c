"""Products of small-integer vectors, which cost a fraction of what floats would."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from recs.kernels.compiler import intrinsic
from recs.kernels.simd import FLOATS, INT, LANES, address, call, emit, fetch, pick, spread

RUN = 4  # panels that are multiplied in one call

_SUMS = ir.VectorType(INT, LANES)
_PAIRS = ir.VectorType(ir.IntType(8), 2 * LANES)
_QUADS = ir.VectorType(ir.IntType(8), 4 * LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)


class _Processor(NamedTuple):
    feature: str
    multiply_add: str  # x86's instruction for pairs of products, which LLVM seldom finds by itself
    lanes: int  # of that instruction
    sums: int  # how many vectors of running sums its registers can spare


_X86 = (
    _Processor("+avx512bw", "avx512.pmaddw.d.512", 16, 24),
    _Processor("+avx2", "avx2.pmadd.wd", 8, 6),
    _Processor("", "sse2.pmadd.wd", 4, 3),
)
_PORTABLE = _Processor("", "", LANES, 6)

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()

# VNNI multiplies bytes twice as fast as 16-bit integers, but takes one side unsigned. So there
# the rows are bytes too, and the panels' values are read as SHIFT more than they are.
ROW_TYPE, SHIFT = (np.int8, 128) if "+avx512vnni" in _FEATURES else (np.int16, 0)


def _processor() -> _Processor:
    choices = _X86 if _TRIPLE.startswith("x86_64") else (_PORTABLE,)
    return next(choice for choice in choices if choice.feature in _FEATURES)


@intrinsic
def multiply_run(
    _: Any, panels: Any, first: Any, x: Any, width: Any, rows: Any, start: Any, out: Any
) -> Any:
    """Multiply a tuple of `rows` of x with the RUN panels from `first` on, exactly.

    `panels` is (panels, width / 2, 16, 2) int8, x is (users, width) of ROW_TYPE, and `out` is
    (rows, RUN, 16) float32. `start` is (users,) int32: -SHIFT times each row's sum.
    """
    bytewise = x.dtype == types.int8

    def build(builder: Any, panels: Any, first: Any, x: Any, width: Any, *rest: Any) -> None:
        (rows, start, out), index, cpu = rest, width.type, _processor()
        users = [
            (builder.gep(x, [builder.mul(row, width)]), builder.load(builder.gep(start, [row])))
            for row in cgutils.unpack_tuple(builder, rows)
        ]
        together = RUN if RUN * len(users) <= cpu.sums else 1
        for lowest in range(0, RUN, together):
            members = range(lowest, lowest + together)
            starts = [builder.mul(builder.add(first, index(at)), width) for at in members]
            items = [builder.gep(panels, [builder.mul(at, index(LANES))]) for at in starts]
            for (user, member), sums in _tile(builder, cpu, users, items, width, bytewise).items():
                at = index((user * RUN + lowest + member) * LANES)
                floats = builder.sitofp(builder.load(sums), FLOATS)
                builder.store(floats, address(builder, out, at, FLOATS), align=4)

    return emit(types.void, (panels, types.intp, x, types.intp, rows, start, out), build)


def _tile(
    builder: Any, cpu: _Processor, users: list[Any], panels: list[Any], width: Any, bytewise: bool
) -> dict[tuple[int, int], Any]:
    """A loop that keeps every user's sums with every panel in registers."""
    index, read = width.type, _quads if bytewise else _pairs
    sums = {
        (user, member): cgutils.alloca_once_value(builder, spread(builder, start))
        for user, (_, start) in enumerate(users)
        for member in range(len(panels))
    }
    with cgutils.for_range_slice(builder, index(0), width, index(4 if bytewise else 2)) as (k, _):
        items = [read(builder, panel, builder.mul(k, index(LANES))) for panel in panels]
        ahead = builder.mul(builder.add(k, builder.mul(width, index(RUN))), index(LANES))
        # Many users would wait for the next run. One reads it as a stream, and this would slow it.
        for panel in panels if len(users) > 1 else ():
            fetch(builder, panel, ahead, locality=2)
        for user, (row, _) in enumerate(users):
            factors = spread(builder, builder.load(address(builder, row, k, INT), align=1))
            for member, values in enumerate(items):
                total = builder.load(sums[user, member])
                if bytewise:
                    name = "llvm.x86.avx512.vpdpbusd.512"
                    total = call(builder, name, _SUMS, total, values, factors)
                else:
                    shorts = builder.bitcast(factors, _SHORTS)
                    total = builder.add(total, _pair_products(builder, cpu, values, shorts))
                builder.store(total, sums[user, member])
    return sums


def _pairs(builder: Any, panel: Any, at: Any) -> Any:
    """Each lane's next two values, in 16 bits."""
    return builder.sext(builder.load(address(builder, panel, at, _PAIRS), align=1), _SHORTS)


def _quads(builder: Any, panel: Any, at: Any) -> Any:
    """Each lane's next four values, plus 128."""
    pairs = builder.load(address(builder, panel, at, _SHORTS), align=1)
    order = [half + lane for lane in range(LANES) for half in (0, LANES)]
    quads = builder.bitcast(pick(builder, pairs, pairs, order), _QUADS)
    return builder.bitcast(builder.xor(quads, _QUADS([-128] * _QUADS.count)), _SUMS)


def _pair_products(builder: Any, cpu: _Processor, left: Any, right: Any) -> Any:
    """For each lane, the sum of its two products."""
    if not cpu.multiply_add:
        wide = ir.VectorType(INT, 2 * LANES)
        products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
        even, odd = (list(range(start, 2 * LANES, 2)) for start in (0, 1))
        return builder.add(
            pick(builder, products, products, even), pick(builder, products, products, odd)
        )
    pieces, result = [], ir.VectorType(INT, cpu.lanes)
    for start in range(0, 2 * LANES, 2 * cpu.lanes):
        part = list(range(start, start + 2 * cpu.lanes))
        sides = (pick(builder, side, side, part) for side in (left, right))
        pieces.append(call(builder, f"llvm.x86.{cpu.multiply_add}", result, *sides))
    while len(pieces) > 1:
        both = list(range(2 * pieces[0].type.count))
        pieces = [
            pick(builder, pieces[at], pieces[at + 1], both) for at in range(0, len(pieces), 2)
        ]
    return pieces[0]
