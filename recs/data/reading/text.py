"""Text files, packed or not, as blocks of whole lines."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, NoReturn

from recs.errors import RecsError

MAX_ROW = 1_000_000  # characters
BLOCK = 2**20

UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass(frozen=True)
class TextFile:
    """A file's text, in which every kind of line end has become a line feed."""

    path: Path
    encoding: str | None

    def blocks(self, unfinished: Callable[[str], bool] = lambda block: False) -> Iterator[str]:
        """Blocks that end with a line, and that run on for as long as they are `unfinished`."""
        count = 0
        try:
            with self._open() as file:
                while block := file.read(BLOCK) + file.readline(MAX_ROW + 1):
                    more = 1
                    while len(block) < BLOCK + 2 * MAX_ROW and unfinished(block):
                        lines = _read_lines(file, more)
                        if not lines:
                            break
                        block, more = block + lines, more + more // 4 + 1
                    block = block if count else block.removeprefix("\ufeff")
                    self._check(block, count, unfinished)
                    yield block
                    count += 1
        except UnicodeError as error:
            self._refuse_encoding(f"{self.path}: {error}")
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise RecsError(
                f"{self.path} is cut off or damaged, after about {count * BLOCK:,} characters "
                f"({error}). Export or copy it again."
            ) from None

    def first_line(self, number: int, unfinished: Callable[[str], bool]) -> int:
        """The line on which a block starts. Only errors need it, so it is counted by rereading."""
        return 1 + sum(block.count("\n") for block in islice(self.blocks(unfinished), number))

    def _open(self) -> IO[str]:
        encoding = self.encoding or "utf-8"
        try:
            "".encode(codecs.lookup(encoding).name)
        except LookupError:
            raise RecsError(
                f"--encoding {encoding!r} is not known. Usual ones are utf-8, cp1252 and utf-16."
            ) from None
        opener = UNPACKERS.get(self.path.suffix.lower(), open)
        return opener(self.path, "rt", encoding=encoding, errors="surrogateescape")

    def _check(self, block: str, number: int, unfinished: Callable[[str], bool]) -> None:
        def place(at: int) -> str:
            line = self.first_line(number, unfinished) + block.count("\n", 0, at)
            return f"{self.path}, line {line:,}"

        if (at := block.find("\0")) >= 0:
            self._refuse_encoding(place(at))
        if not block.isascii():
            try:
                block.encode()
            except UnicodeEncodeError as error:  # a byte that could not be decoded
                self._refuse_encoding(place(error.start))
        start = 0
        while start + MAX_ROW < len(block):
            end = block.rfind("\n", start, start + MAX_ROW + 1)
            if end < 0:
                raise RecsError(
                    f"{place(start)}: the row is over the limit of {MAX_ROW:,} characters. "
                    "Export one row to a line, without long text columns."
                )
            start = end + 1

    def _refuse_encoding(self, place: str) -> NoReturn:
        raise RecsError(
            f"{place}: this is not {self.encoding or 'UTF-8'} text. Name the file's encoding with "
            "--encoding, such as cp1252 (Windows) or utf-16 (Excel's Unicode Text). "
            "If it is packed or not text, give its name the right ending, such as .gz or .xlsx."
        ) from None


def _read_lines(file: IO[str], count: int) -> str:
    lines: list[str] = []
    size = 0
    while len(lines) < count and size <= MAX_ROW and (line := file.readline(MAX_ROW + 1)):
        lines.append(line)
        size += len(line)
    return "".join(lines)
