"""A network as CSV: a row per edge and, where wanted, a row per node with `id` and no source or target."""

from typing import Any

from counterplay.core.errors import InputError, Problems, quoted
from counterplay.formats import cells
from counterplay.formats.networks.attributes import EDGE_KEYS, Details, Item, Items, Links
from counterplay.formats.table import Line, Table, column_key, find_table

SOURCE_COLUMNS = ("source", "from", "src")
TARGET_COLUMNS = ("target", "to", "dst", "destination")
WAYS = {"directed": True, "undirected": False}  # as Gephi writes them under Type


def edge_table_items(text: str) -> Items:
    table = find_table(text, has_edge_columns)
    if table is None:
        raise InputError(
            "no header row has the columns source and target. A network is a sheet with those columns, "
            "node-link JSON, GraphML, GML, or the output of BloodHound, MulVAL or NASim."
        )
    source, target, id_ = (table.column(*names) for names in (SOURCE_COLUMNS, TARGET_COLUMNS, ("id", "node")))
    for name in (*EDGE_KEYS, "role", "value", "weight"):
        table.column(name)  # Refuses a column that stands twice.

    def is_node(line: Line) -> bool:
        return (
            bool(line.cell(id_)) and cells.is_blank(line.cell(source)) and cells.is_blank(line.cell(target))
        )

    rows, nodes = table.rows, []
    with Problems() as problems:
        if id_ is not None:
            rows = [line for line in rows if not is_node(line)]
            for line in filter(is_node, table.rows):
                with problems.at(line.place):
                    nodes.append(
                        Item(
                            line.place,
                            attributes_of(table, line, source, target, id_) | {"id": line.cell(id_)},
                        )
                    )
        details = _details(table, rows, (source, target), problems)
    links = Links(_column(rows, source), _column(rows, target), details, lambda at: rows[at].place)
    return Items(nodes, links, list(table.notes), nodes_are_declared=False)


def _column(rows: list[Line], at: Any) -> list[str]:
    return [row[at] if at < len(row) else "" for _, row in rows]


def _details(
    table: Table, rows: list[Line], ends: tuple[int | None, ...], problems: Problems
) -> list[Details]:
    type_ = next((at for at, name in enumerate(table.header) if column_key(name) == "type"), None)
    others = [_column(rows, at) for at in range(len(table.header)) if at not in ends]
    written = list(zip(*others, strict=True)) if others else [()] * len(rows)
    details: dict[tuple[str, ...], Details] = {}
    for cells_, line in zip(written, rows, strict=True):
        if cells_ not in details:
            details[cells_], way = ((), True), cells.folded(line.cell(type_))
            with problems.at(line.place):
                attributes = attributes_of(table, line, *ends, type_ if way in WAYS else None)
                details[cells_] = tuple(attributes.items()), WAYS.get(way, True)
    return list(map(details.__getitem__, written))


def has_edge_columns(row: list[str]) -> bool:
    keys = set(map(column_key, row))
    return not keys.isdisjoint(SOURCE_COLUMNS) and not keys.isdisjoint(TARGET_COLUMNS)


def attributes_of(table: Table, line: Line, *skipped: int | None) -> dict[str, str]:
    attributes = {}
    for column, (name, cell) in enumerate(zip(table.header, line.cells, strict=False)):
        if not cell or column in skipped:
            continue
        if name.casefold().startswith(("value", "weight", "cost")):
            table.refuse_thousands_point(name, cell)
        if "%" in name and cells.is_percentage(cell + "%"):
            if 0 < cells.number(name, cell) < 1:
                raise InputError(f"{cell} under {quoted(name)} is ambiguous. Write it with a percent sign.")
            cell += "%"
        attributes[name] = cell
    return attributes
