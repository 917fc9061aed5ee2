"""Error bars for what simulation measures."""

import math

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
