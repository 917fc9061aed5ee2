"""The random numbers from which an environment seeds its episodes at each `reset`."""

from typing import Any

import numpy as np


class Seeded:
    """A copy goes on with the episodes under way, whose streams are in the arena, but resets by itself.

    Libraries make a batch by copying one environment, and the copies would all play the same episodes.
    """

    # These are Gymnasium's names, so that its `np_random` is the same generator.
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_np_random": None, "_np_random_seed": None}

    def _generator(self, seed: int | None) -> np.random.Generator:
        if seed is not None or self._np_random is None:
            self._np_random = np.random.default_rng(seed)
        return self._np_random
