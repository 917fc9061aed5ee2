"""The ATT&CK matrix, with each technique's share of the unseen attacks at its stage."""

from bisect import bisect_right
from typing import NamedTuple

from counterplay.assess.results import Assessment
from counterplay.core.text import percent
from counterplay.knowledge.attack import parent_of

SHADE_FROM = (0.01, 0.05, 0.15, 0.3)


class Cell(NamedTuple):
    technique: str
    name: str
    share: float  # sub-techniques included
    shade: int  # 0 to 4
    is_picked: bool
    hint: str


def matrix_columns(assessment: Assessment) -> dict[str, list[Cell]]:
    picked = set(map(parent_of, assessment.fixes.techniques))
    detection = assessment.coverage.detection
    columns = {}
    for column in assessment.matrix:
        exposure = assessment.chains.exposure[column.tactic.key]
        cells = []
        for parent, name in column.techniques.items():
            parts = sorted(
                (id_ for id_ in exposure if parent_of(id_) == parent), key=lambda id_: -exposure[id_]
            )
            share = sum(exposure[id_] for id_ in parts)
            hints = [
                f"{id_}: {percent(exposure[id_])} of unseen attacks, detection {percent(detection[id_])}"
                for id_ in parts[:5]
            ]
            shade = bisect_right(SHADE_FROM, share)
            cells.append(
                Cell(parent, name, share, shade, parent in picked, "\n".join([f"{parent} {name}", *hints]))
            )
        columns[column.tactic.name] = sorted(cells, key=lambda cell: -cell.share)
    return columns
