"""A coverage sheet to fill in."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from counterplay.chains.rank import rank_chains
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import StrPath
from counterplay.core.io.outputs import check_outputs, write_atomically
from counterplay.core.io.seals import BLANK, Kind, sealed
from counterplay.formats.tables.writing import csv_text
from counterplay.knowledge.attack import Attack, Threat
from counterplay.knowledge.coverage import coverage_from_scores
from counterplay.knowledge.releases import default_attack

HEADER = ("technique", "detection", "ceiling", "effort", "name", "tactics", "importance")


@checked
def write_template(
    path: StrPath,
    *,
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    attack: Attack | None = None,
    force: bool = False,
) -> list[str]:
    """Write a CSV with a row for each technique, and return their IDs, the most important first.

    A technique's importance is how often it is used in 100 attacks by the threats, acting by habit.

    Args:
        path: The file to write.
        threats, platforms: As in `rank_chains`.
        attack: The ATT&CK release, from `read_attack`. By default, the one that every command uses.
        force: Replace a file that may have been filled in.
    """
    with in_file(path):
        if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError("the template is a CSV, which Excel opens. Give it a name that ends in .csv.")
    check_outputs([Path(path)], Kind.TEMPLATE, force=force)
    attack = attack or default_attack()
    ranking = rank_chains(
        coverage_from_scores({}, attack=attack), threats=threats, platforms=platforms, awareness=0, novelty=0
    )
    uses: dict[str, float] = defaultdict(float)
    for shares in ranking.exposure.values():
        for id_, share in shares.items():
            uses[id_] += 100 * share
    techniques = sorted(
        (item for item in attack.techniques.values() if item.runs_on(ranking.platforms)),
        key=lambda item: (-round(uses[item.id], 9), -attack.prevalence[item.id], item.id),
    )
    rows: list[list[Any]] = [
        [item.id, "", "", "", attack.full_name(item.id), " ".join(item.tactics), round(uses[item.id], 2)]
        for item in techniques
    ]
    rows[-1][HEADER.index("name")] += f" ({BLANK})"  # A CSV has no comments.
    write_atomically({Path(path): sealed(csv_text(HEADER, rows), Kind.TEMPLATE)})
    return [item.id for item in techniques]
