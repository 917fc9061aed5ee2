"""What every coverage reader returns, and what they share."""

from collections.abc import Iterable
from typing import NamedTuple

from counterplay.core.errors import InputError, quoted
from counterplay.formats import cells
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
            "Pass that domain's STIX bundle with --attack."
        )
