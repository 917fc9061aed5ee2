"""What every coverage reader returns, and what they share."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, NoReturn

from counterplay.core.errors import InputError, listed, quoted
from counterplay.formats.tables import cells
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import Row
from counterplay.knowledge.scales import Scale


class Reading(NamedTuple):
    rows: list[Row]
    scale: Scale
    notes: list[str]


def note(what: str, items: Iterable[str]) -> list[str]:
    """None where there are no items."""
    names = list(dict.fromkeys(items))
    return [f"{what}: {', '.join(names)}."] if names else []


def domain_of(stated: object) -> str:
    """In today's spelling, such as "enterprise-attack"; empty where none is stated."""
    name = cells.folded(stated or "").removeprefix("mitre-").removesuffix("-attack")
    return name and f"{name}-attack"


def require_domain(stated: object, attack: Attack) -> None:
    if domain_of(stated) not in ("", attack.domain):
        raise InputError(
            f"domain: the file is for {quoted(stated)}, but {attack.title} is in use. "
            "Pass that domain's STIX bundle with `attack=`."
        )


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
        f"the file does not say what its scores mean. They {span}. Pass `scale=` with probability (0 to 1), "
        "percent (0 to 100), count (of rules), dettect (-1 to 5) or presence (any score above 0)."
    )
