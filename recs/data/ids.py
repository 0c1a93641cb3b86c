"""Text ids, and their mapping to the integers that models work on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from recs.errors import RecsError
from recs.kernels.compiler import direct, kernel

UNKNOWN = -1


def as_id(value: object) -> str:
    """The text of an id. A whole number means its digits."""
    if isinstance(value, str):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    raise RecsError(f"An id must be text or a whole number, not {value!r}.")


@dataclass(frozen=True, eq=False, repr=False)
class Ids:
    """Distinct ids in byte order, as two flat arrays that can be memory-mapped.

    An id's code is its place in that order, so codes never depend on the order of a log's rows.
    """

    text: np.ndarray  # (bytes,) uint8, UTF-8
    offsets: np.ndarray  # (ids + 1,) int64

    def __post_init__(self) -> None:
        self.text.flags.writeable = self.offsets.flags.writeable = False

    @classmethod
    def sort(cls, labels: Any) -> tuple[Ids, np.ndarray]:
        """Order distinct `labels`. Also returns the code that each of them got."""
        import pyarrow.compute as pc

        if isinstance(labels, pa.ChunkedArray):
            labels = labels.combine_chunks()
        labels = pa.array(labels).cast(pa.large_string())
        order = pc.sort_indices(labels).to_numpy()
        codes = np.empty(len(order), np.int32)
        codes[order] = np.arange(len(order), dtype=np.int32)
        return cls._packed(labels.take(order)), codes

    @classmethod
    def _packed(cls, fresh: pa.Array) -> Ids:
        _, offsets, text = fresh.buffers()
        ends = np.frombuffer(offsets, np.int64, len(fresh) + 1)
        return cls(np.frombuffer(text, np.uint8, ends[-1]), ends)

    def __repr__(self) -> str:
        first = [repr(self[code]) for code in range(min(len(self), 3))] + ["…"] * (len(self) > 3)
        return f"Ids({len(self):,}: {', '.join(first)})"

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, code: int) -> str:
        text, offsets = self._views
        return str(text[offsets[code] : offsets[code + 1]], "utf-8")

    def __contains__(self, label: object) -> bool:
        return self.code(label) != UNKNOWN

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        return self.text.data, self.offsets.data

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (self.text, self.offsets)  # the cached views cannot cross to another process

    def to_arrow(self) -> pa.Array:
        """All ids, without a copy."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.text)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def take(self, codes: np.ndarray) -> Ids:
        """The ids with these rising codes."""
        return self._packed(self.to_arrow().take(codes))

    def code(self, label: object) -> int:
        """The code of one id, or UNKNOWN."""
        return _find_one(self.text, self.offsets, as_id(label).encode(errors="surrogatepass"))

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([*self.to_arrow().to_pylist(), None], object)

    @cached_property
    def index(self) -> dict[str, int]:
        """Every id's code. Faster than `code` but dearer in memory, so it suits items."""
        return {label: code for code, label in enumerate(self._labels[:-1].tolist())}

    def known(self, labels: Iterable[object]) -> list[int]:
        """The codes of those `labels` that are here, through `index`."""
        codes = map(self.index.get, map(as_id, labels))
        return [code for code in codes if code is not None]

    def labels(self, codes: np.ndarray) -> list[Any]:
        """The ids with these codes, and None for −1. Like `index`, it holds all ids as strings."""
        return self._labels.take(codes).tolist()

    def codes_of(self, other: Ids) -> np.ndarray:
        """For each of `other`'s codes, the same id's code here, or UNKNOWN."""
        return _find_all(self.text, self.offsets, other.text, other.offsets)

    def hashes(self) -> np.ndarray:
        """A hash of each id that is the same in every process and release."""
        return _hash_all(self.text, self.offsets)


@kernel
def _find(text: np.ndarray, offsets: np.ndarray, wanted: Any) -> int:
    low, high = 0, len(offsets) - 1
    while low < high:
        middle = (low + high) // 2
        start, size = offsets[middle], offsets[middle + 1] - offsets[middle]
        order = size - len(wanted)
        for at in range(min(size, len(wanted))):
            if text[start + at] != wanted[at]:
                order = 1 if text[start + at] > wanted[at] else -1
                break
        if order == 0:
            return middle
        low, high = (middle + 1, high) if order < 0 else (low, middle)
    return UNKNOWN


_find_one = direct(_find)


@kernel
def _find_all(
    text: np.ndarray, offsets: np.ndarray, wanted: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    codes = np.empty(len(ends) - 1, np.int32)
    for at in range(len(codes)):
        codes[at] = _find(text, offsets, wanted[ends[at] : ends[at + 1]])
    return codes


@kernel
def _hash_all(text: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """FNV-1a, then one round of mixing so that the last byte reaches the high bits."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for code in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for byte in text[offsets[code] : offsets[code + 1]]:
            state = (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        hashes[code] = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return hashes
