"""Which chances really differ, between assessments on either side of a refit of the default scales.

An assessment saves chances and not scores, so a chance is traced back to the scores that could have made it.
"""

import math

from counterplay.assess import earlier
from counterplay.knowledge.attack import parent_of
from counterplay.knowledge.coverage import CoverageSummary
from counterplay.knowledge.scales import Scale

MOST_RULES = 100  # Both curves of `count` are flat long before.
SLACK = 1e-9


def on_later_scales(
    old: CoverageSummary, chances: dict[str, float], new: CoverageSummary
) -> dict[str, float]:
    """What `new` would hold for `chances`, had no score changed. In doubt, the nearest to what it does hold.

    `chances` are those of `old`, which the first chain model made, under the IDs of `new`.
    """
    if not (refits := _refits(old, new)):
        return chances
    ratios = [1.0, *(later / first for first, later in refits)]
    parents = {parent_of(id_) for id_ in chances if parent_of(id_) != id_}

    def moved(id_: str, chance: float) -> float:
        now = new.detection.get(id_, chance)
        same = next((later for first, later in refits if abs(first - chance) < SLACK), chance)
        if id_ in parents:  # It may be a mean of sub-techniques, each of which moved by its own ratio.
            low, high = chance * min(ratios), chance * max(ratios)
        elif old.scale == "combined":  # A source that was outdone may now be the best.
            low = min(chance, same)
            high = max([chance, *(later for first, later in refits if first < chance + SLACK)])
        else:  # A chance that was stated stays, even where a score would give the same.
            low = high = chance if math.isclose(chance, now) else same
        return now if low - SLACK <= now <= high + SLACK else min(max(now, low), high)

    return {id_: moved(id_, chance) for id_, chance in chances.items()}


def _refits(old: CoverageSummary, new: CoverageSummary) -> list[tuple[float, float]]:
    """The first and the later chance of each score, on the default scales that `old` may have used."""
    pairs = []
    for name, figures in earlier.SCALE_FIGURES.items():
        # Only its notes name the scales of combined coverage.
        is_source = old.scale == "combined" and any(f": Scale {name}: " in note for note in old.notes)
        if is_source or (old.scale, old.scale_figures) == (name, figures):
            first = Scale(name, figures)
            later = Scale(name, new.scale_figures) if new.scale == name else Scale.parse(name)
            pairs += [(first.chance(score), later.chance(score)) for score in range(1, MOST_RULES)]
    return list(dict.fromkeys(pairs))
