"""A network in several sheets or CSV files: edges, and nodes beside them."""

from functools import partial

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.formats.networks.edge_table import (
    attributes_of,
    check_columns,
    edge_table_items,
    has_edge_columns,
    without_totals,
)
from counterplay.formats.networks.items import Item, Items, Links
from counterplay.formats.tables.table import Sheet, Table, column_key, find_header, find_table

ID_COLUMNS = ("id", "node", "nodeid", "name", "host", "hostname", "asset", "label")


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
