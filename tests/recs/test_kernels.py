"""The building blocks of the kernels, against NumPy, on this processor and on lesser ones."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest

from recs.kernels import simd_integers
from recs.kernels.simd import LANES, load, load_quad, splats, store, totals
from recs.kernels.simd_integers import ROW_TYPE, RUN, SHIFT, multiply_run
from recs.kernels.topk import bracket

HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}


@pytest.mark.parametrize("kind", ["own", "shorts", "portable"])
@pytest.mark.parametrize("rows", [(3,), (5, 0, 2, 2, 6, 1)])
def test_integer_products_are_exact(rows, kind, monkeypatch):
    if kind == "portable":  # the code that processors other than x86 get
        monkeypatch.setattr(simd_integers, "_X86", (simd_integers._PORTABLE,))
    row_type, shift = (ROW_TYPE, SHIFT) if kind == "own" else (np.int16, 0)
    multiply = numba.njit(lambda p, x, *a: multiply_run(p, RUN, x, x.shape[1], a[0], a[1], a[2]))
    random, levels = np.random.default_rng(0), min(8191, np.iinfo(row_type).max)
    for width in (0, 16, 2048):
        panels = random.integers(-127, 128, (2 * RUN, width // 2, LANES, 2), np.int8)
        x = random.integers(-levels, levels + 1, (7, width), row_type)
        panels[RUN, :, 0], x[rows[0]] = 127, levels  # the largest sum
        out = np.empty((len(rows), RUN, LANES), np.float32)
        multiply(panels, x, rows, -shift * x.sum(axis=1, dtype=np.int32), out)
        pairs = x[list(rows)].reshape(len(rows), width // 2, 2).astype(int)
        assert np.array_equal(out, np.einsum("ukt,pklt->upl", pairs, panels[RUN:]).astype("f4"))


def test_a_quad_holds_four_sums_and_stops_at_its_count():
    @numba.njit
    def scaled_sums(rows, scales, count, out):
        sums = totals(load(rows, 0), load(rows, 16), load(rows, 32), load(rows, 48))
        for at, vector in enumerate(splats(sums * load_quad(scales, 1, count))):
            store(out, at * LANES, vector)

    rows = np.random.default_rng(0).integers(-9, 9, (4, LANES)).astype(np.float32)
    scales, out = np.arange(5, dtype=np.float32), np.empty_like(rows)
    for count in range(1, 5):
        scaled_sums(rows, scales, count, out)
        expected = rows.sum(axis=1) * scales[1:] * (np.arange(4) < count)
        assert (out == expected[:, None]).all()


def test_the_bracket_holds_the_kth_value():
    call, least = numba.njit(lambda *arguments: bracket(*arguments)), np.float32(1e-35)
    for seed in range(300):
        random = np.random.default_rng(seed)
        size, k = LANES * random.integers(1, 40), random.integers(1, 100)
        levels = 10 ** random.uniform(-random.choice([1, 38]), 1, random.choice([2, 9, 999]))
        values = (random.choice(levels, size) * (random.random(size) < random.random())).astype(
            "f4"
        )
        low, high, sure = call(values, least, k)
        best = np.sort(values[values >= least])[::-1][:k]
        assert sure == np.sum(values >= max(high, least)) <= k
        assert (best >= low).all()
        assert sure < k or not np.any((values >= low) & (values < high))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles for x86")
@pytest.mark.parametrize("processor", [HASWELL, {"NUMBA_CPU_NAME": "generic"}])
def test_the_same_holds_on_a_lesser_processor(processor):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        __file__,
        "-k",
        "not lesser and not portable and not shorts",
    ]
    done = subprocess.run(command, env=os.environ | processor, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
