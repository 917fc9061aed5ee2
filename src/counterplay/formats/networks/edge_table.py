"""A network as CSV: a row per edge and, where wanted, a row per node with `id` and no source or target."""

from counterplay.core.errors import InputError, listed
from counterplay.core.text import name_key
from counterplay.formats import cells
from counterplay.formats.networks.attributes import EDGE_KEYS, Item, Items
from counterplay.formats.table import Line, Table, find_table

SOURCE_COLUMNS = ("source", "from", "src")
TARGET_COLUMNS = ("target", "to", "dst", "destination")


def edge_table_items(text: str) -> Items:
    table = find_table(text, _is_header)
    if table is None:
        raise InputError(
            "no header row has the columns source and target. A network is node-link JSON, GraphML, "
            "or a CSV with those columns."
        )
    source, target, id_ = (table.column(*names) for names in (SOURCE_COLUMNS, TARGET_COLUMNS, ("id", "node")))
    for name in (*EDGE_KEYS, "role", "value", "weight"):
        table.column(name)  # Refuses a column that stands twice.
    spellings = _Spellings()
    items = Items([], [], list(table.notes), nodes_are_declared=False)
    for line in table.rows:
        if line.cell(id_) and cells.is_blank(line.cell(source)) and cells.is_blank(line.cell(target)):
            attributes = _attributes(table, line, source, target, id_)
            items.nodes.append(Item(line.place, attributes | {"id": spellings.first(line.cell(id_))}))
        else:
            ends = {
                "source": spellings.first(line.cell(source)),
                "target": spellings.first(line.cell(target)),
            }
            items.edges.append(Item(line.place, _attributes(table, line, source, target) | ends))
    if spellings.merged:
        items.notes.append(
            f"Names that differ only in case or spacing, read as one: {listed(spellings.merged)}."
        )
    return items


def _is_header(row: list[str]) -> bool:
    keys = set(map(name_key, row))
    return not keys.isdisjoint(SOURCE_COLUMNS) and not keys.isdisjoint(TARGET_COLUMNS)


def _attributes(table: Table, line: Line, *skipped: int | None) -> dict[str, str]:
    attributes = {}
    for column, (name, cell) in enumerate(zip(table.header, line.cells, strict=False)):
        if column not in skipped:
            is_percent = "%" in name and not cells.is_blank(cell)
            attributes[name] = cell.rstrip("%") + "%" if is_percent else cell
    return attributes


class _Spellings:
    """Typed host names vary in letter case; each node keeps the spelling that came first."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self.merged: dict[str, None] = {}

    def first(self, name: str) -> str:
        first = self._first.setdefault(" ".join(cells.folded(name).split()), name)
        if first != name:
            self.merged[f"{name} = {first}"] = None
        return first
