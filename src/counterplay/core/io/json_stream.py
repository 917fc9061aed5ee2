"""JSON too large to hold: an object whose lists are handed out a few megabytes of items at a time."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Ints
from counterplay.core.errors import InputError
from counterplay.core.io.files import MAX_DEPTH
from counterplay.core.jit import kernel

BLOCK_BYTES, MAX_ITEM_BYTES = 2**22, 128 * 2**20
DEPTH, IN_TEXT, ESCAPED = range(3)
QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = b'"\\,[]{}'
LAST_KEY = re.compile(rb'"([^"]*)"\s*:\s*\[\Z')


class JsonStream:
    """This only finds where items end. A real parser must still read each batch, and `rest`."""

    def __init__(self, stream: IO[bytes], most_bytes: int) -> None:
        self._stream, self._most_bytes = stream, most_bytes
        self.rest = bytearray()  # the object with its lists emptied, once they have been read
        self.bytes_read = 0

    def batches(self) -> Iterator[tuple[str, bytes]]:
        """The key of a list, and some of its items as a JSON list."""
        state, key, items = np.zeros(3, np.int64), "", None
        for block in self._blocks():
            start = 0
            while start < len(block):
                end, comma, is_bracket = _scan(np.frombuffer(block, np.uint8), start, state)
                if state[DEPTH] > MAX_DEPTH:
                    raise InputError(f"the JSON is nested more than the limit of {MAX_DEPTH} levels deep.")
                if items is None:
                    self.rest += block[start:end]
                    if is_bracket:
                        found = LAST_KEY.search(self.rest[-1000:])
                        key, items = found[1].decode(errors="replace") if found else "", bytearray(b"[")
                elif is_bracket:
                    yield key, bytes(items + block[start:end])
                    self.rest += b"]"
                    items = None
                elif comma >= 0:
                    yield key, bytes(items + block[start:comma] + b"]")
                    items = bytearray(b"[" + block[comma + 1 : end])
                else:
                    items += block[start:end]
                if len(items or b"") > MAX_ITEM_BYTES or len(self.rest) > BLOCK_BYTES:
                    raise InputError(f"a record is larger than the limit of {MAX_ITEM_BYTES // 2**20} MB.")
                start = end
        if state[DEPTH] > 0:
            raise InputError("the JSON ends early: the file is truncated.")

    def _blocks(self) -> Iterator[bytes]:
        while block := self._stream.read(BLOCK_BYTES):
            is_first, self.bytes_read = not self.bytes_read, self.bytes_read + len(block)
            if self.bytes_read > self._most_bytes:
                raise InputError(f"it unpacks to more than the limit of {self._most_bytes // 2**20:,} MB.")
            yield block.removeprefix(codecs.BOM_UTF8) if is_first else block


@kernel
def _scan(data: NDArray[np.uint8], start: int, state: Ints) -> tuple[int, int, bool]:
    """Through the next bracket of an outermost list: the end, and the last comma between items."""
    depth, in_text, escaped = state[DEPTH], state[IN_TEXT], state[ESCAPED]
    end, comma, is_bracket = start, -1, False
    while end < len(data) and not is_bracket and depth <= MAX_DEPTH:
        byte = data[end]
        if escaped:
            escaped = 0
        elif byte == QUOTE:
            in_text = 1 - in_text
        elif in_text:
            escaped = 1 if byte == BACKSLASH else 0
        elif byte == COMMA and depth == 2:
            comma = end
        elif byte in (OPEN_LIST, OPEN_OBJECT):
            depth += 1
            is_bracket = byte == OPEN_LIST and depth == 2
        elif byte in (CLOSE_LIST, CLOSE_OBJECT):
            depth -= 1
            is_bracket = byte == CLOSE_LIST and depth == 1
        end += 1
    state[DEPTH], state[IN_TEXT], state[ESCAPED] = depth, in_text, escaped
    return end, comma, is_bracket
