"""A coverage sheet to fill in."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from counterplay.chains.build import NoStages, build_model
from counterplay.chains.model import AttackerModel
from counterplay.chains.profile import AttackerProfile
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import StrPath
from counterplay.core.io.outputs import check_outputs, write_atomically
from counterplay.core.io.seals import BLANK, Kind, sealed
from counterplay.formats.tables.writing import csv_text
from counterplay.knowledge.attack import Attack, Threat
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

    A technique's importance is how many of 100 attacks by the threats use it, when they act by habit.
    Exfiltration and impact count too.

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
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness=0, novelty=0)
    models = [build_model(attack, profile)]
    with suppress(NoStages):
        models.append(build_model(attack, profile, late=True))
    uses = defaultdict(float, _importance(models))
    techniques = sorted(
        (item for item in attack.techniques.values() if item.runs_on(models[0].platforms)),
        key=lambda item: (-round(uses[item.id], 9), -attack.prevalence[item.id], item.id),
    )
    rows: list[list[Any]] = [
        [item.id, "", "", "", attack.full_name(item.id), " ".join(item.tactics), round(uses[item.id], 2)]
        for item in techniques
    ]
    rows[-1][HEADER.index("name")] += f" ({BLANK})"  # A CSV has no comments.
    write_atomically({Path(path): sealed(csv_text(HEADER, rows), Kind.TEMPLATE)})
    return [item.id for item in techniques]


def _importance(models: list[AttackerModel]) -> dict[str, float]:
    """An attack counts once for a technique, in however many stages it uses it."""
    unused: dict[str, Floats] = {}  # [length]: the chance that no step draws it
    for model in models:
        for id_, habit in zip(model.techniques, model.habit.transpose(2, 0, 1), strict=True):
            here = np.average(np.exp(-habit @ model.steps.T), axis=0, weights=model.weight)
            unused[id_] = unused.get(id_, 1) * here
    return {id_: 100 * float((1 - chance) @ models[0].shares) for id_, chance in unused.items()}
