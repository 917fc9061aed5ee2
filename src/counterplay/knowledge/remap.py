"""Technique IDs of any release, as IDs of the release in use."""

from collections.abc import Iterable

from counterplay.core.errors import InputError, quoted
from counterplay.knowledge.attack import Attack, technique_ids_in

# MITRE's revocations in v19, read backwards. T1684.002, T1685.003, T1685.004, T1686.002, T1686.003,
# T1688 and T1690 are matched by name.
BEFORE_V19 = {
    "T1684.001": ("T1656",),
    "T1684.002": ("T1672",),
    "T1685": ("T1562", "T1562.001", "T1562.006"),
    "T1685.001": ("T1562.002",),
    "T1685.002": ("T1562.008",),
    "T1685.003": ("T1562.011",),
    "T1685.004": ("T1562.012",),
    "T1685.005": ("T1070.001",),
    "T1685.006": ("T1070.002",),
    "T1686": ("T1562.004",),
    "T1686.001": ("T1562.007",),
    "T1686.002": ("T1562.013",),
    "T1686.003": ("T1562.004",),
    "T1688": ("T1562.009",),
    "T1689": ("T1562.010",),
    "T1690": ("T1562.003",),
}


def live_ids(attack: Attack, technique: str) -> tuple[str, ...]:
    """The live techniques that an ID stands for; none if it is deprecated or unknown."""
    current = attack.successor(technique)
    if current in attack.techniques:
        return (current,)
    return tuple(earlier for earlier in BEFORE_V19.get(technique, ()) if earlier in attack.techniques)


def why_not_live(attack: Attack, technique: str) -> str:
    if attack.successor(technique) in attack.deprecated:
        return "deprecated, with no replacement"
    return f"not in {attack.title}"


def named_techniques(attack: Attack, names: Iterable[str], purpose: str) -> list[str]:
    """The live techniques that a user typed. `purpose` ends "cannot ..." in an error."""
    found: list[str] = []
    for text in names:
        if not (ids := technique_ids_in(text)):
            raise InputError(
                f"cannot {purpose} {quoted(text)}: name a technique by its ID, such as T1059.001."
            )
        for id_ in ids:
            if not (live := live_ids(attack, id_)):
                raise InputError(f"cannot {purpose} {id_}: it is {why_not_live(attack, id_)}.")
            found += live
    return found
