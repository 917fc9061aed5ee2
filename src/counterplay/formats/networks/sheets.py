"""A network as CSV or as a workbook.

One sheet has a row per edge. Nodes stand in a second sheet, or in rows with an `id` and no source or target.
"""

import re
from functools import partial
from itertools import compress

import numpy as np

from counterplay.core.columns import Column
from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.text import name_key, spelling
from counterplay.formats.networks.items import EDGE_KEYS, ColumnReader, Item, Items, Links, Pairs
from counterplay.formats.tables import cells
from counterplay.formats.tables.grid import Grid, find_grid
from counterplay.formats.tables.switches import NO, YES
from counterplay.formats.tables.table import (
    Line,
    Sheet,
    Table,
    column_key,
    find_header,
    find_table,
    refuse_crosses,
)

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
ID_COLUMNS = ("id", "node", "nodeid", "name", "host", "hostname", "asset", "label")


def edge_table_items(sheet: Sheet) -> Items:
    if (found := find_grid(sheet, has_edge_columns)) is None:
        raise InputError(
            "no header row has the columns source and target. A network is a sheet with those columns, "
            "node-link JSON, GraphML, GML, or the output of BloodHound, MulVAL or NASim."
        )
    table, grid = found
    source, target, id_ = (table.column(*names) for names in (SOURCE_COLUMNS, TARGET_COLUMNS, ("id", "node")))
    check_columns(table, (*EDGE_KEYS[2:], *(() if id_ is None else ("role", "value", "weight"))))
    nodes = []
    with Problems() as problems:
        if id_ is not None:
            is_node = grid.column(id_).mask()
            for end in (source, target):
                is_node[is_node] = grid.column(end).take(is_node).compacted().mask(cells.is_blank)
            for line in grid.take(is_node).lines():
                with problems.at(line.place):
                    attributes = attributes_of(table, line, source, target, id_)
                    nodes.append(Item(line.place, attributes | {"id": line.cell(id_)}))
            grid = grid.take(~is_node)
        grid, notes = _with_blanks_settled(table, grid)
        links = _links(table, grid, (source, target), problems)
        for ends in links[:2]:
            for mark in sorted(NO_NODE.intersection(ends.values)):
                for row in np.flatnonzero(ends.mask(mark.__eq__))[:1]:
                    problems.add(links.place(row), f"{quoted(mark)} is no node. Name both ends.")
    return without_totals(Items(nodes, links, table.notes + notes, nodes_are_declared=False))


def without_totals(items: Items) -> Items:
    """A row that sums the values is no node, unless an edge names it."""
    totals = [item for item in items.nodes if name_key(item.attributes["id"]) in TOTALS]
    ends = set(map(spelling, items.links.names())) if totals else ()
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


def _with_blanks_settled(table: Table, grid: Grid) -> tuple[Grid, list[str]]:
    """What an empty cell or NA means depends on the rest of its column."""
    doubtful = np.isin([line.number for line in table.rows], grid.numbers) if table.faults else ()
    table = table._replace(rows=list(compress(table.rows, doubtful)))  # A node's row has no fault of an edge.
    allowed, site = table.column("allowed"), table.column("site")
    for column in (allowed, table.column("deployed")):
        refuse_crosses(grid.column(column).distinct())
    if "NA" in (sites := grid.column(site).distinct()):
        others = (at for name in ("detection", "technique", "deployed") if (at := table.column(name)))
        if sites == {"NA"} or any("NA" in grid.column(at).distinct() for at in others):
            raise InputError("the site NA could be a name or mean no site. Spell it out, or empty the cells.")
    marks = set(map(cells.folded, grid.column(allowed).distinct()))
    if allowed is None or "" not in marks or not marks & YES:
        return grid, []
    is_blank = ~grid.column(allowed).mask()
    blank = list(map(grid.place, np.flatnonzero(is_blank).tolist()))
    if marks & NO:
        raise InputError(
            f"allowed is yes in some rows, no in others, and empty in {listed(blank, 5)}. Fill it in."
        )
    columns = [
        each.with_value(is_blank, "no") if at == allowed else each for at, each in enumerate(grid.columns)
    ]
    note = f"Only some edges are marked as allowed, so no decoy goes on the others: {listed(blank)}."
    return grid._replace(columns=columns), [note]


def _links(table: Table, grid: Grid, ends: tuple[int | None, int | None], problems: Problems) -> Links:
    type_ = next((at for at, name in enumerate(table.header) if column_key(name) == "type"), None)
    ways, reader, attributes = grid.column(type_).mapped(cells.folded), ColumnReader(), []
    others = {at: column for at, column in enumerate(grid.columns) if at not in ends}
    for at, column in others.items():
        written = column.with_value(ways.mask(WAYS.__contains__), "") if at == type_ else column
        attributes.append(
            (table.header[at], reader.read(written, partial(_cell, table, table.header[at]), ""))
        )
    for row, cause in reader.failures(list(others.values())):
        problems.add(grid.place(row), cause)
    directed = ways.mask(lambda way: WAYS.get(way, True))
    rest: Column[Pairs] = Column.filled((), len(ways))
    return Links(grid.column(ends[0]), grid.column(ends[1]), directed, attributes, rest, grid.place)


def has_edge_columns(row: list[str]) -> bool:
    keys = set(map(column_key, row))
    return not keys.isdisjoint(SOURCE_COLUMNS) and not keys.isdisjoint(TARGET_COLUMNS)


def attributes_of(table: Table, line: Line, *skipped: int | None) -> dict[str, str]:
    named = enumerate(zip(table.header, line.cells, strict=False))
    return {
        name: _cell(table, name, cell) for column, (name, cell) in named if cell and column not in skipped
    }


def _cell(table: Table, name: str, cell: str) -> str:
    """With the percent sign of its heading."""
    if column_key(name) in ("value", "weight", "cost"):
        table.refuse_thousands_point(name, cell)
    if "%" in name and cells.is_percentage(cell + "%"):
        if 0 < cells.number(name, cell) < 1:
            raise InputError(f"{cell} under {quoted(name)} is ambiguous. Write it with a percent sign.")
        return cell + "%"
    return cell


def sheet_items(sheets: dict[str, Sheet]) -> Items:
    headers = {
        name: header[0].cells
        for name, sheet in sheets.items()
        if (header := find_header(sheet, lambda row: has_edge_columns(row) or _has_node_columns(row)))
    }
    edges = [name for name, header in headers.items() if has_edge_columns(header)]
    with_edges = _shown("edges", edges, sheets)
    with_nodes = _shown("nodes", [name for name in headers if name not in edges], sheets)
    if not with_edges:
        raise InputError(f"none of {listed(map(quoted, sheets))} has the columns source and target.")
    for what, names in (("edges", with_edges), ("nodes", with_nodes)):
        if len(names) > 1:
            raise InputError(
                f"{listed(map(quoted, names))} could each hold the {what}. Pass only one of them."
            )
    with Problems() as problems, problems.at(name := quoted(with_edges[0])):
        found = edge_table_items(sheets[with_edges[0]])
    links = found.links._replace(place=partial(_place, name, found.links))
    items = Items([], links, [], nodes_are_declared=bool(with_nodes))
    ends = links.names() if with_nodes else ()
    for sheet in with_nodes:
        with Problems() as problems, problems.at(quoted(sheet)):
            if table := find_table(sheets[sheet], _has_node_columns, ends):
                _add(items, quoted(sheet), _nodes(table), table.notes)
    _add(items, name, found.nodes, found.notes)
    if unused := [quoted(name) for name in sheets if name not in (*with_edges, *with_nodes)]:
        items.notes.append(f"Passed over, hidden or with neither edges nor nodes: {listed(unused)}.")
    return without_totals(items)


def _shown(what: str, names: list[str], sheets: dict[str, Sheet]) -> list[str]:
    """A hidden sheet beside a shown one is an old version. Alone, it may or may not be in use."""
    if names and all(sheets[name].is_hidden for name in names):
        raise InputError(f"the {what} are in a hidden sheet, {quoted(names[0])}. Unhide it, or delete it.")
    return [name for name in names if not sheets[name].is_hidden]


def _has_node_columns(row: list[str]) -> bool:
    keys = set(map(column_key, row))
    describes = keys & {"role", "value", "weight", "label", "name"} or row[0].casefold() in ("id", "node")
    return bool(keys.intersection(ID_COLUMNS) and describes) and "attacker" not in keys


def _nodes(table: Table) -> list[Item]:
    check_columns(table, ("role", "value", "weight"))
    id_, nodes = table.column(*ID_COLUMNS), []
    with Problems() as problems:
        for line in table.rows:
            with problems.at(line.place):
                nodes.append(Item(line.place, attributes_of(table, line, id_) | {"id": line.cell(id_)}))
    return nodes


def _place(sheet: str, links: Links, at: int) -> str:
    return f"{sheet}, {links.place(at)}"


def _add(items: Items, sheet: str, nodes: list[Item], notes: list[str]) -> None:
    items.nodes.extend(Item(f"{sheet}, {place}", attributes) for place, attributes in nodes)
    items.notes.extend(f"In {sheet}: {note}" for note in notes)
