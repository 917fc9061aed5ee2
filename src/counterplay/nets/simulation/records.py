"""The small records that packed nets are made of."""

from collections.abc import Callable, Iterable, Sized
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import starts_of

Record = Any  # In a kernel, its fields are attributes.
Records = NDArray[Any]
Indexes = NDArray[np.uint32]

# In a kernel, int() leaves an unsigned number unsigned, and the sum of the two kinds is a float.
signed = cast(Callable[[Any], int], np.int64)

UNBOUNDED = np.iinfo(np.int64).max

# Holds where low <= tokens in the place <= high.
GUARD = np.dtype([("place", "u4"), ("low", "i8"), ("high", "i8")], align=True)
# A rate modifier (of a place), or a rate to set (of a transition).
TERM = np.dtype([("index", "u4"), ("value", "f8")], align=True)


def spans(*parts: str) -> list[tuple[str, str]]:
    """The fields that say where a record's rows of other arrays lie."""
    return [(f"{part}_{end}", "u4") for part in parts for end in ("start", "end")]


def set_spans(records: Records, **rows: Iterable[Sized]) -> None:
    for part, items in rows.items():
        starts = starts_of(items)
        records[f"{part}_start"], records[f"{part}_end"] = starts[:-1], starts[1:]


def entries(rows: Iterable[dict[str, Any]], index: dict[str, int], dtype: np.dtype[Any]) -> Records:
    return np.array([(index[name], value) for row in rows for name, value in row.items()], dtype)
