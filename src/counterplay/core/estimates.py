"""Error bars for what simulation measures."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Z_95 = 1.959963984540054


def mean_and_stderr(total: float, total_of_squares: float, count: int) -> tuple[float, float]:
    mean = total / count
    variance = max(total_of_squares - total * mean, 0.0) / max(count - 1, 1)
    return float(mean), math.sqrt(variance / count)


def wilson_interval(hits: float, count: int) -> tuple[float, float]:
    """The 95% interval of a chance. Unlike a standard error, it stays honest with few or no hits."""
    centre = hits + Z_95**2 / 2
    spread = Z_95 * math.sqrt(hits * (count - hits) / count + Z_95**2 / 4)
    low, high = ((centre + sign * spread) / (count + Z_95**2) for sign in (-1, 1))
    return (float(low) if hits else 0.0), (float(high) if hits < count else 1.0)


class Estimate(msgspec.Struct, frozen=True):
    mean: float
    stderr: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} +- {self.stderr:{spec}}"


def estimate_of(values: NDArray[Any] | list[float]) -> Estimate:
    """The mean of independent draws."""
    return ratio_estimate(np.asarray(values, np.float64), np.ones(len(values)))


def ratio_estimate(totals: NDArray[Any], sizes: NDArray[Any]) -> Estimate:
    """The mean over items that come in independent clusters, from each cluster's total and size."""
    mean, clusters = totals.sum() / sizes.sum(), len(sizes)
    spread = ((totals - mean * sizes) ** 2).sum() * clusters / max(clusters - 1, 1)
    return Estimate(float(mean), float(math.sqrt(spread) / sizes.sum()))


def pair_estimate(
    values: NDArray[Any], row_clusters: NDArray[Any], column_clusters: NDArray[Any]
) -> Estimate:
    """The mean over all pairs from two samples. Each sample adds its own error."""
    sides = []
    for means, clusters in ((values.mean(1), row_clusters), (values.mean(0), column_clusters)):
        cluster_of = np.unique(clusters, return_inverse=True)[1]
        sides.append(ratio_estimate(np.bincount(cluster_of, means), np.bincount(cluster_of)))
    return Estimate(sides[0].mean, math.hypot(sides[0].stderr, sides[1].stderr))
