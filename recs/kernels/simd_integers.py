"""Products of small-integer vectors, which cost a fraction of what floats would."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from recs.kernels.compiler import intrinsic
from recs.kernels.simd import FLOATS, INT, LANES, address, call, emit, pick, spread

RUN = 4  # panels that are multiplied in one call

_SUMS = ir.VectorType(INT, LANES)
_BYTES = ir.VectorType(ir.IntType(8), 2 * LANES)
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


def _processor() -> _Processor:
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    choices = _X86 if triple.startswith("x86_64") else (_PORTABLE,)
    return next(choice for choice in choices if choice.feature in features)


@intrinsic
def multiply_run(_: Any, panels: Any, first: Any, x: Any, width: Any, rows: Any, out: Any) -> Any:
    """Multiply a tuple of `rows` of x with the RUN panels from `first` on, exactly.

    `panels` is (panels, width / 2, 16, 2) int8, x is (users, width) int16, and `out` is
    (rows, RUN, 16) float32.
    """

    def build(
        builder: Any, panels: Any, first: Any, x: Any, width: Any, rows: Any, out: Any
    ) -> None:
        index, cpu = width.type, _processor()
        users = [
            builder.gep(x, [builder.mul(r, width)]) for r in cgutils.unpack_tuple(builder, rows)
        ]
        together = RUN if RUN * len(users) <= cpu.sums else 1
        for start in range(0, RUN, together):
            members = range(start, start + together)
            starts = [builder.mul(builder.add(first, index(at)), width) for at in members]
            items = [builder.gep(panels, [builder.mul(at, index(LANES))]) for at in starts]
            for (user, member), sums in _tile(builder, cpu, users, items, width).items():
                at = index((user * RUN + start + member) * LANES)
                floats = builder.sitofp(builder.load(sums), FLOATS)
                builder.store(floats, address(builder, out, at, FLOATS), align=4)

    return emit(types.void, (panels, types.intp, x, types.intp, rows, out), build)


def _tile(
    builder: Any, cpu: _Processor, users: list[Any], panels: list[Any], width: Any
) -> dict[tuple[int, int], Any]:
    """A loop that keeps every user's sums with every panel in registers."""
    index = width.type
    sums = {
        (user, member): cgutils.alloca_once_value(builder, _SUMS(None))
        for user in range(len(users))
        for member in range(len(panels))
    }
    with cgutils.for_range_slice(builder, index(0), width, index(2)) as (k, _):
        at = builder.mul(k, index(LANES))
        packed = [builder.load(address(builder, panel, at, _BYTES), align=1) for panel in panels]
        items = [builder.sext(values, _SHORTS) for values in packed]
        for user, row in enumerate(users):
            pair = builder.load(address(builder, row, k, INT), align=2)
            factors = builder.bitcast(spread(builder, pair), _SHORTS)
            for member, pairs in enumerate(items):
                products, cell = _pair_products(builder, cpu, pairs, factors), sums[user, member]
                builder.store(builder.add(builder.load(cell), products), cell)
    return sums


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
