"""A user's own decoys: a CSV of edges or sites, or the JSON that `decoys place` prints."""

from itertools import chain, repeat

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, Problems, in_file, listed, quoted
from counterplay.core.io.files import StrPath, convert, parse_json, read_bytes
from counterplay.decoys.network import Network, NodeId
from counterplay.decoys.own import OwnDecoys, SpotFinder
from counterplay.formats.kinds import but_it_is, looks_like_json
from counterplay.formats.networks.sheets import SOURCE_COLUMNS, TARGET_COLUMNS, has_edge_columns
from counterplay.formats.tables import cells
from counterplay.formats.tables.switches import switched_off
from counterplay.formats.tables.table import Sheet, column_key, find_table
from counterplay.formats.tables.workbook import only_sheet

COLUMNS = (SOURCE_COLUMNS, TARGET_COLUMNS, ("site",), ("placement", "period"), ("deployed",))


class _Listed(msgspec.Struct):
    edges: list[tuple[NodeId, NodeId]]
    probability: float = 1.0
    edge_indexes: list[int] = []


class _Plan(msgspec.Struct):
    placements: list[_Listed]


@checked
def read_placement(path: StrPath, network: Network) -> OwnDecoys:
    """Read your own decoys from a file, for `evaluate_decoys`.

    Args:
        path: A sheet with the columns source and target, or site, or else a plan in JSON. Rows that differ
            under `period` or `placement` are placements that rotate, each as often.
        network: The network, or a NetworkX graph.

    Returns:
        The placements, which hold for this network only.
    """
    with in_file(path):
        sheet, finder = only_sheet(read_bytes(path)), SpotFinder(network)
        if looks_like_json(sheet.text):
            return _from_json(parse_json(sheet.text), finder)
        return _from_table(sheet, finder)


def _from_json(document: object, finder: SpotFinder) -> OwnDecoys:
    if not isinstance(document, dict) or "placements" not in document:
        raise InputError(f"this is not a plan of decoys in JSON{but_it_is(document)}.")
    placements = convert(document, _Plan).placements
    found = []
    with Problems() as problems:
        for number, item in enumerate(placements, 1):
            with problems.at(f"placement {number}"):
                hints = zip(item.edges, chain(item.edge_indexes, repeat(-1)), strict=False)
                found.append(tuple(finder.edges(ends, [hint])[0] for ends, hint in hints))
    own = OwnDecoys(tuple(found), tuple(item.probability for item in placements))
    own.check(finder.network)
    return own


def _from_table(sheet: Sheet, finder: SpotFinder) -> OwnDecoys:
    names = {str(name) for node in finder.network.nodes for name in (node.id, node.name)}
    names.update(finder.network.columns.site.distinct())
    table = find_table(sheet, has_edge_columns, names) or find_table(
        sheet, lambda row: "site" in map(column_key, row), names
    )
    if table is None:
        raise InputError("no header row has the columns source and target, or the column site.")
    columns = [table.column(*names) for names in COLUMNS]
    if table.column("probability", "chance") is not None:
        raise InputError(
            "placements in a CSV rotate evenly. For other chances, give JSON as `decoys place` prints it."
        )
    table.refuse_crosses(columns[-1])
    off, switches, notes = switched_off(table, columns)
    turns: dict[str, list[int]] = {}
    bare = []
    with Problems() as problems:
        turn = ""
        for line in table.rows:
            with problems.at(line.place):
                source, target, site, named, deployed = map(line.cell, columns)
                if named and cells.is_no_name(named):
                    raise InputError(f"the period is {quoted(named)}. Name it, or delete the row.")
                turn = cells.folded(named) or turn
                is_on = columns[-1] is None or (deployed and cells.yes_or_no("deployed", deployed))
                edges = (
                    _edges_of_row(finder, source, target, site) if is_on and line.number not in off else []
                )
                bare += [line] * (all(map(cells.is_no_name, (source, target, site))) and not named)
                if edges or named:
                    turns.setdefault(turn, []).extend(edges)
    if not any(turns.values()):
        raise InputError("no rows under the header name a decoy.")
    if empty := [quoted(turn) for turn, edges in turns.items() if not edges]:
        raise InputError(
            f"the period {listed(empty)} has no decoy. Delete its rows, or name its decoys. For a time with "
            "no decoys, give JSON as `decoys place` prints it."
        )
    if len(turns) > 1 and "" in turns:
        raise InputError("the first row has no period, and later ones have. Give it one.")
    notes += [f"Rows that name no decoy: {listed(bare)}."] * bool(bare)
    notes += table.notes + table.unused([*columns, *switches], "the placement")
    return OwnDecoys(tuple(map(tuple, turns.values())), (1 / len(turns),) * len(turns), tuple(notes))


def _edges_of_row(finder: SpotFinder, source: str, target: str, site: str) -> list[int]:
    of_site = [] if cells.is_no_name(site) else finder.edges(site)
    if cells.is_no_name(source) and cells.is_no_name(target):
        return of_site
    (edge,) = finder.edges((source, target), of_site)
    if of_site and edge not in of_site:
        raise InputError(f"that edge is not of the site {quoted(site)}. Keep one of the two.")
    return [edge]
