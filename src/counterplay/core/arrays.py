"""Array types, and the ragged layout in which kernels take lists of lists."""

from collections.abc import Iterable, Sized

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def starts_of(rows: Iterable[Sized]) -> Ints:
    """Offsets such that row `i` is `flat[starts[i]:starts[i + 1]]`."""
    return np.cumsum([0, *map(len, rows)], dtype=np.int64)
