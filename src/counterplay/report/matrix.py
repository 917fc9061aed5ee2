"""The ATT&CK matrix, with how often unseen attacks use each technique at each stage."""

from bisect import bisect_right
from typing import NamedTuple

from counterplay.assess.results import Assessment
from counterplay.core.text import percent, rough
from counterplay.knowledge.attack import parent_of

SHADE_FROM = (0.01, 0.05, 0.15, 0.3)


class Cell(NamedTuple):
    technique: str
    name: str
    uses: float  # in one unseen attack; several sub-techniques can take it above 1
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
            uses = sum(exposure[id_] for id_ in parts)
            hints = [
                f"{id_}: {rough(exposure[id_])} of unseen attacks, detection {percent(detection[id_])}"
                for id_ in parts[:5]
            ]
            shade = bisect_right(SHADE_FROM, uses)
            cells.append(
                Cell(parent, name, uses, shade, parent in picked, "\n".join([f"{parent} {name}", *hints]))
            )
        columns[column.tactic.name] = sorted(cells, key=lambda cell: -cell.uses)
    return columns
