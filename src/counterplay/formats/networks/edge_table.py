"""A network as CSV: a row per edge and, where wanted, a row per node with `id` and no source or target."""

from counterplay.core.errors import InputError, Problems, quoted
from counterplay.formats import cells
from counterplay.formats.networks.attributes import EDGE_KEYS, Item, Items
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
    type_ = next((at for at, name in enumerate(table.header) if column_key(name) == "type"), None)
    items = Items([], [], list(table.notes), nodes_are_declared=False)
    with Problems() as problems:
        for line in table.rows:
            with problems.at(line.place):
                if line.cell(id_) and cells.is_blank(line.cell(source)) and cells.is_blank(line.cell(target)):
                    attributes = attributes_of(table, line, source, target, id_)
                    items.nodes.append(Item(line.place, attributes | {"id": line.cell(id_)}))
                else:
                    ends = {"source": line.cell(source), "target": line.cell(target)}
                    way = cells.folded(line.cell(type_)) if type_ is not None else ""
                    attributes = attributes_of(table, line, source, target, type_ if way in WAYS else None)
                    items.edges.append(Item(line.place, attributes | ends, WAYS.get(way, True)))
    return items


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
