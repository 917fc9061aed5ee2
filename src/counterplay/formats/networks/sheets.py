"""A network in several sheets or CSV files: edges, and nodes beside them."""

from functools import partial

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.formats.networks.attributes import Item, Items, Links
from counterplay.formats.networks.edge_table import attributes_of, edge_table_items, has_edge_columns
from counterplay.formats.table import Table, column_key, find_table

ID_COLUMNS = ("id", "node", "nodeid", "name", "host", "hostname", "asset", "label")


def sheet_items(sheets: dict[str, str]) -> Items:
    """`sheets` are CSV texts by name."""
    with_edges, with_nodes = list[str](), dict[str, Table]()
    with Problems() as problems:
        for name, text in sheets.items():
            with problems.at(quoted(name)):
                if table := find_table(text, lambda row: has_edge_columns(row) or _has_node_columns(row)):
                    if has_edge_columns(table.header):
                        with_edges.append(name)
                    else:
                        with_nodes[name] = table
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
    for sheet, table in with_nodes.items():
        with Problems() as problems, problems.at(quoted(sheet)):
            _add(items, quoted(sheet), _nodes(table), table.notes)
    _add(items, name, found.nodes, found.notes)
    if unused := [quoted(name) for name in sheets if name not in (*with_edges, *with_nodes)]:
        items.notes.append(f"Passed over, with neither edges nor nodes: {listed(unused)}.")
    return items


def _has_node_columns(row: list[str]) -> bool:
    keys = set(map(column_key, row))
    describes = keys & {"role", "value", "weight", "label", "name"} or row[0].casefold() in ("id", "node")
    return bool(keys.intersection(ID_COLUMNS) and describes) and "attacker" not in keys


def _nodes(table: Table) -> list[Item]:
    for name in ("role", "value", "weight"):
        table.column(name)  # Refuses a column that stands twice.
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
