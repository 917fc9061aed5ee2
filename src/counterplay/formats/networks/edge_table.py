"""A network as CSV: a row per edge and, where wanted, a row per node with `id` and no source or target."""

import re
from typing import Any

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.text import name_key, spelling
from counterplay.formats.networks.attributes import EDGE_KEYS, Details, Item, Items, Links
from counterplay.formats.tables import cells
from counterplay.formats.tables.switches import NO, YES
from counterplay.formats.tables.table import THOUSANDS_POINT, Line, Sheet, Table, column_key, find_table

SOURCE_COLUMNS = ("source", "from", "src")
TARGET_COLUMNS = ("target", "to", "dst", "destination")
WAYS = {"directed": True, "undirected": False}  # as Gephi writes them under Type
TOTALS = ("total", "totals", "sum", "subtotal", "grandtotal")
NO_NODE = frozenset({"-", "--", "\u2013", "\u2014", "?", "n/a", "N/A"})
# Without one of these columns, the defaults flatter the defender.
COSTLY_TO_MISS = ("allowed", "efficacy", "cost", "value")
OTHER_WORDS = {
    **dict.fromkeys(("permitted", "eligible"), "allowed"),
    **dict.fromkeys(("efficiency", "effectiveness"), "efficacy"),
    "price": "cost",
    "worth": "value",
}


def edge_table_items(sheet: Sheet) -> Items:
    table = find_table(sheet, has_edge_columns)
    if table is None:
        raise InputError(
            "no header row has the columns source and target. A network is a sheet with those columns, "
            "node-link JSON, GraphML, GML, or the output of BloodHound, MulVAL or NASim."
        )
    source, target, id_ = (table.column(*names) for names in (SOURCE_COLUMNS, TARGET_COLUMNS, ("id", "node")))
    check_columns(table, (*EDGE_KEYS[2:], *(() if id_ is None else ("role", "value", "weight"))))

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
        edges, notes = _with_blanks_settled(table._replace(rows=rows))
        details = _details(table, edges, (source, target), problems)
        links = Links(_column(rows, source), _column(rows, target), details, lambda at: rows[at].place)
        for ends in links[:2]:
            for mark in sorted(NO_NODE.intersection(ends)):
                problems.add(links.place(ends.index(mark)), f"{quoted(mark)} is no node. Name both ends.")
    return without_totals(Items(nodes, links, table.notes + notes, nodes_are_declared=False))


def without_totals(items: Items) -> Items:
    """A row that sums the values is no node, unless an edge names it."""
    totals = [item for item in items.nodes if name_key(item.attributes["id"]) in TOTALS]
    ends = set(map(spelling, {*items.links.sources, *items.links.targets})) if totals else ()
    totals = [item for item in totals if spelling(item.attributes["id"]) not in ends]
    notes = [f"Passed over as totals: {listed(item.place for item in totals)}."] * bool(totals)
    return items._replace(
        nodes=[item for item in items.nodes if item not in totals], notes=items.notes + notes
    )


def check_columns(table: Table, names: tuple[str, ...]) -> None:
    """Refuse a column that stands twice, is in doubt, or would be missed for its spelling."""
    absent = [name for name in names if table.column(name) is None and name in COSTLY_TO_MISS]
    for heading in table.header:
        key = re.sub(r"^(decoys?|honeypots?|is|asset|target)|decoys?$", "", column_key(heading))
        if hint := did_you_mean(OTHER_WORDS.get(key, key), absent, likeness=0.8):
            raise InputError(f"the header has the column {quoted(heading)}.{hint} Rename it.")


def _with_blanks_settled(table: Table) -> tuple[list[Line], list[str]]:
    """What an empty cell or NA means depends on the rest of its column."""
    allowed, site = table.column("allowed"), table.column("site")
    for column in (allowed, table.column("deployed")):
        if column is not None:
            table.refuse_crosses(column)
    if site is not None and "NA" in (sites := set(_column(table.rows, site))):
        others = (at for name in ("detection", "technique", "deployed") if (at := table.column(name)))
        if sites == {"NA"} or any("NA" in _column(table.rows, at) for at in others):
            raise InputError("the site NA could be a name or mean no site. Spell it out, or empty the cells.")
    marks = set() if allowed is None else set(map(cells.folded, set(_column(table.rows, allowed))))
    if allowed is None or "" not in marks or not marks & YES:
        return table.rows, []
    blank = [line for line in table.rows if not line.cell(allowed)]
    if marks & NO:
        raise InputError(
            f"allowed is yes in some rows, no in others, and empty in {listed(blank, 5)}. Fill it in."
        )
    rows = [
        Line(line.number, [line.cell(at) or "no" * (at == allowed) for at in range(len(table.header))])
        for line in table.rows
    ]
    return rows, [f"Only some edges are marked as allowed, so no decoy goes on the others: {listed(blank)}."]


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
        if THOUSANDS_POINT.fullmatch(cell) and column_key(name) in ("value", "weight", "cost"):
            table.refuse_thousands_point(name, cell)
        if "%" in name and cells.is_percentage(cell + "%"):
            if 0 < cells.number(name, cell) < 1:
                raise InputError(f"{cell} under {quoted(name)} is ambiguous. Write it with a percent sign.")
            cell += "%"
        attributes[name] = cell
    return attributes
