"""A sheet of what each technique costs the attacker, as reward terms."""

from collections.abc import Mapping
from dataclasses import replace

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, Problems, in_file, listed, quoted
from counterplay.core.io.files import StrPath, read_bytes
from counterplay.formats.tables.cells import non_negative
from counterplay.formats.tables.table import Table, column_key, find_table
from counterplay.formats.tables.workbook import only_sheet
from counterplay.graphs.model import RewardTerm
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.releases import default_attack
from counterplay.knowledge.remap import named_techniques

TECHNIQUE_COLUMNS = ("technique", "techniqueid", "id")


@checked
def read_reward_terms(
    path: StrPath, weights: Mapping[str, float], attack: Attack | None = None
) -> list[RewardTerm]:
    """Read what each technique costs the attacker, as reward terms for `train_gcdq`.

    Args:
        path: A sheet with a column of techniques, and a column for each kind of cost.
        weights: The columns to use, each with how much it counts, such as {"effort": 0.5}.
        attack: The release of ATT&CK to use; by default the one that `read_attack()` gives.

    Returns:
        A term for each of those columns, which rewards the techniques that are cheap in it.
    """
    with in_file(path):
        table = find_table(
            only_sheet(read_bytes(path)),
            lambda cells: len(cells) > 1 and any(column_key(at) in TECHNIQUE_COLUMNS for at in cells),
        )
        if table is None:
            raise InputError(f"there is no header with the columns technique and {listed(weights)}.")
        terms = [
            RewardTerm.of_costs(name, weight, _costs(table, name, attack or default_attack()))
            for name, weight in weights.items()
        ]
        return [
            replace(term, notes=(*table.notes, *_unpriced(table, name), *term.notes))
            for name, term in zip(weights, terms, strict=True)
        ]


def _unpriced(table: Table, name: str) -> list[str]:
    column = table.column(column_key(name))
    lines = [line for line in table.rows if not line.cell(column)]
    return [f"Rows with no {name}, read as unlisted: {listed(lines)}."] * bool(lines)


def _costs(table: Table, name: str, attack: Attack) -> dict[str, float]:
    column, technique = table.column(column_key(name)), table.column("techniqueid", "technique", "id")
    if column is None:
        raise InputError(f"there is no column {quoted(name)}. The header has {listed(table.header)}.")
    costs: dict[str, float] = {}
    with Problems() as problems:
        for line in table.rows:
            if line.cell(column):
                with problems.at(line.place):
                    table.refuse_thousands_point(name, line.cell(column))
                    cost = non_negative(name, line.cell(column))
                    for id_ in named_techniques(attack, [line.cell(technique)], "price"):
                        if costs.setdefault(id_, cost) != cost:
                            raise InputError(
                                f"{id_} has the {name} {costs[id_]:g} on an earlier line. Keep one."
                            )
    if not costs:
        raise InputError(f"the column {quoted(name)} holds no number.")
    return costs
