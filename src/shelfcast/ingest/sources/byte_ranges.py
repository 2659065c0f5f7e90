"""Cutting a text file between rows without parsing it, so that its parts can be read side by side."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

# In these, the bytes of a line break and of a quotation mark are never part of another character.
_PLAIN = re.compile(r"utf-8.*|ascii|cp125\d|cp9(?:32|49|50)|iso8859.*|gb.*|big5.*|shift_jis.*|euc.*|koi8.*")
_STEP = 2**22


class ByteRange(NamedTuple):
    start: int
    stop: int
    lines_before: int
    lines: int


class RangeFile(io.BufferedIOBase):
    """A range of a file's bytes, as a file."""

    name = ""

    def __init__(self, stream: IO[bytes], part: ByteRange) -> None:
        stream.seek(part.start)
        self.stream, self.left = stream, part.stop - part.start

    def readable(self) -> bool:
        return True

    def read(self, size: Any = -1) -> bytes:
        content = self.stream.read(self.left if size is None or size < 0 else min(size, self.left))
        self.left -= len(content)
        return content

    read1 = read


def can_be_cut(encoding: str) -> bool:
    """Whether text in this encoding can be cut at a line break that is found in its bytes."""
    return bool(_PLAIN.fullmatch(codecs.lookup(encoding).name))


def byte_ranges(stream: IO[bytes], separator: str, size: int, longest_line: int) -> Iterator[ByteRange]:
    """Ranges of about `size` bytes that each end with a row. One is longer where a quotation may still be open."""
    start = stop = before = lines = 0
    closed = True
    while part := stream.read(min(size, _STEP)):
        part += b"" if part.endswith(b"\n") else stream.readline(longest_line)
        if part.endswith(b"\r"):
            part += stream.read(1)
        stop += len(part)
        lines += int(np.count_nonzero(np.frombuffer(part, np.uint8) == ord("\n")))
        if b"\r" in part:
            lines += part.count(b"\r") - part.count(b"\r\n")
        closed = _ends_outside_quotes(part, separator, closed)
        if closed and stop - start >= size and part.endswith(b"\n"):
            yield ByteRange(start, stop, before, lines)
            start, before, lines = stop, before + lines, 0
    if stop > start:
        yield ByteRange(start, stop, before, lines)


def _ends_outside_quotes(part: bytes, separator: str, began_outside: bool) -> bool:
    """Whether `part` surely ends outside a quoted cell.

    A last quotation mark within a cell closes it or is an inch sign. One at the start of a cell may open it.
    """
    if b'"' not in part:
        return began_outside
    # Two marks in a row leave things as they were.
    single = part.replace(b'""', b"")
    if (last := single.rfind(b'"')) < 0:
        return began_outside
    return last > 0 and single[last - 1] not in f"{separator} \r\n".encode() + codecs.BOM_UTF8[-1:]
