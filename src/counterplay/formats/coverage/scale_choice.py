"""The scale of scores whose file does not say what they mean."""

from collections.abc import Collection
from typing import NoReturn

from counterplay.core.errors import InputError, listed
from counterplay.knowledge.scales import Scale


class UnexplainedScores(InputError):
    """The file can be read once a scale is given."""


def scale_of_unexplained(scores: Collection[float]) -> Scale:
    """0, 1 or 100 throughout is a tick. Anything else would be a guess, so ask."""
    if len(distinct := set(scores)) > 1 or not distinct <= {0, 1, 100}:
        ask_for_scale(scores)
    return Scale.parse("presence")


def ask_for_scale(scores: Collection[float]) -> NoReturn:
    distinct = sorted(set(scores))
    shown = listed(f"{score:g}" for score in distinct)
    span = f"run from {distinct[0]:g} to {distinct[-1]:g} ({shown})" if distinct[1:] else f"are all {shown}"
    raise UnexplainedScores(
        f"the file does not say what its scores mean. They {span}. Pass --scale with probability (0 to 1), "
        "percent (0 to 100), count (of rules), dettect (-1 to 5) or presence (any score above 0)."
    )
