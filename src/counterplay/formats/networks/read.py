"""Network files, recognised by their content."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, listed, quoted
from counterplay.core.io.archives import Member, Paths, is_workbook, members_of, name_of, one_or_more
from counterplay.core.io.files import StrPath, parse_json, read_bytes
from counterplay.core.io.markup import parse_yaml
from counterplay.core.progress import Progress, silent
from counterplay.decoys.network import Network, NodeId, validate_network
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.networks import mulval
from counterplay.formats.networks.attackers import attacker_kinds
from counterplay.formats.networks.attributes import build_network
from counterplay.formats.networks.bloodhound.collection import read_collection
from counterplay.formats.networks.bloodhound.opengraph import is_opengraph
from counterplay.formats.networks.bloodhound.sharphound import is_sharphound
from counterplay.formats.networks.gml import gml_items, looks_like_gml
from counterplay.formats.networks.graphml import graphml_items
from counterplay.formats.networks.nasim import looks_like_nasim, nasim_network
from counterplay.formats.networks.node_link import NetworkXGraph, networkx_network, node_link_items
from counterplay.formats.networks.sheets import edge_table_items, sheet_items
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import Sheet, csv_sheet
from counterplay.formats.tables.workbook import only_sheet, open_book

Roles = Iterable[NodeId] | Mapping[NodeId, float | None]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", "")
OPENGRAPH_START = re.compile(rb'"graph"\s*:\s*\{\s*"(nodes|edges)"')


@checked
def read_network(
    path: Paths,
    *,
    entries: Roles = (),
    targets: Roles = (),
    undirected: bool = False,
    attackers: StrPath | None = None,
    progress: Progress = silent,
) -> Network:
    """Read a network from sheets, node-link JSON, GraphML, GML, BloodHound, MulVAL or NASim.

    Args:
        path: A file, a folder, a zip or a list of them. The format is recognised by the content.
        entries: Where attacks start, in place of the file's own entries. Give a list of nodes, a mapping
            from each node to its weight, or a list of texts such as "vpn=3".
        targets: What attacks aim for, in place of the file's own targets. Give a list of nodes, a mapping
            from each node to its value, or a list of texts such as "db=100".
        undirected: Whether to let every edge run both ways.
        attackers: A sheet with several kinds of attacker, in place of `entries` and `targets`.
        progress: A function that is told the task and the share of it that is done.

    Returns:
        The network, with notes on what was assumed or passed over.
    """
    if attackers and (entries or targets):
        raise InputError("`attackers=` names the entries and targets. Drop `entries=` and `targets=`.")

    def with_roles(network: Network) -> Network:
        network = network.with_roles(_numbered(network, entries), _numbered(network, targets))
        if not attackers:
            return network
        with in_file(attackers):
            kinds, notes = attacker_kinds(only_sheet(read_bytes(attackers)), network)
            return msgspec.structs.replace(network.with_attackers(kinds), notes=(*network.notes, *notes))

    paths = one_or_more(path)
    with in_file(listed(paths, 3)):
        files = [file for each in paths for file in members_of(each)]
        network = network_in(files, with_roles, progress, undirected=undirected)
        network = msgspec.structs.replace(network, source=listed(map(name_of, paths), 3))
        with in_file(attackers):
            validate_network(network)
    return network


@checked
def network_from_node_link(document: Mapping[str, object]) -> Network:
    """Make a network from node-link data.

    Args:
        document: What `networkx.node_link_data` returns, with the attributes of the file formats.

    Returns:
        The network, with notes on the attributes that play no part.
    """
    return build_network(node_link_items(document), undirected=False)


@checked
def network_from_networkx(graph: NetworkXGraph, entries: Roles = (), targets: Roles = ()) -> Network:
    """Make a network from a NetworkX graph. Functions that take a network call this when given a graph.

    Args:
        graph: Any kind of NetworkX graph. Its nodes and edges may have the attributes of the file formats,
            such as `role`, `value` and `detection`.
        entries: Where attacks start, as for `read_network`, in place of the nodes whose role is entry.
        targets: What attacks aim for, as for `read_network`, in place of the nodes whose role is target.

    Returns:
        The network. Its edges are in the order of `graph.edges` or, if the graph came from
        `Network.to_networkx`, in the order that they had before.
    """
    network = networkx_network(graph)
    if network.attackers and (entries or targets):
        raise InputError("this graph's kinds of attacker name the entries and targets. Give no others.")
    return network.with_roles(_numbered(network, entries), _numbered(network, targets))


def _numbered(network: Network, roles: Roles) -> Mapping[NodeId, float | None]:
    if isinstance(roles, Mapping):
        return roles
    numbers: dict[NodeId, float | None] = {}
    for text in roles:
        name, _, number = str(text).rpartition("=")
        # Directory names such as "CN=db" hold an equals sign of their own.
        if name and text not in network.index and not any(node.name == text for node in network.nodes):
            numbers[name] = cells.non_negative(f"the number after {quoted(name + '=')}", number)
        else:
            numbers[text] = None
    return numbers


def network_in(
    files: list[Member], with_roles: Callable[[Network], Network], progress: Progress, *, undirected: bool
) -> Network:
    collected = [file for file in files if is_sharphound(file)]
    if len(files) == 1 and not collected:
        with in_file(files[0].name):
            return _in_one(files[0], with_roles, progress, undirected)
    graphs: dict[str, Any] = {}
    for file in set(files).difference(collected):
        # A collection with a damaged file would give a plausible, wrong graph.
        if file.suffix == ".json" and (collected or OPENGRAPH_START.search(file.head())):
            with in_file(file.name):
                document = _other_json(file)
            graphs |= {file.name: document} if is_opengraph(document) else {}
    if collected or graphs:
        _refuse_undirected(undirected, "BloodHound")
        used = {*graphs, *(file.name for file in collected)}
        network = read_collection(collected, dict(sorted(graphs.items())), with_roles, progress)
    else:
        tables = {file.name: _tables_in(file) for file in files}
        network, names = _in_tables(
            {name: text for each in tables.values() for name, text in each.items()}, undirected
        )
        used = {file for file, each in tables.items() if names.intersection(each)}
        network = with_roles(network)
    unused = [Path(file.name).name for file in files if file.name not in used]
    notes = [f"Files passed over: {listed(unused)}."] * bool(unused)
    return msgspec.structs.replace(network, notes=(*network.notes, *notes))


def _in_one(
    file: Member, with_roles: Callable[[Network], Network], progress: Progress, undirected: bool
) -> Network:
    if is_workbook(file):
        return with_roles(build_network(sheet_items(open_book(file.data())), undirected=undirected))
    sheet = csv_sheet(file.data())
    if looks_like_json(text := sheet.text):
        if is_opengraph(document := _other_json(file, text)):
            _refuse_undirected(undirected, "BloodHound")
            return read_collection([], {file.name: document}, with_roles, progress)
        items = node_link_items(document)
    elif looks_like_xml(text):
        items = graphml_items(text)
    elif looks_like_gml(text):
        items = gml_items(text)
    elif looks_like_nasim(text):
        _refuse_undirected(undirected, "NASim")
        return with_roles(nasim_network(next(iter(parse_yaml(text)), None)))
    elif mulval.looks_like_vertices(text) or Path(file.name).name.upper() == "ARCS.CSV":
        raise InputError("this is half of a MulVAL graph. Name the folder with VERTICES.CSV and ARCS.CSV.")
    else:
        items = edge_table_items(Sheet(text))
    items.notes.extend(sheet.notes)
    return with_roles(build_network(items, undirected=undirected))


def _other_json(file: Member, text: str | None = None) -> Any:
    document = parse_json(text or file.text())
    if isinstance(document, dict) and {"data", "meta"} <= document.keys() and "nodes" not in document:
        raise InputError(
            "SharpHound's files are streamed, so save this one as UTF-8, with only data and meta."
        )
    return document


def _tables_in(file: Member) -> dict[str, Sheet]:
    with in_file(file.name):
        if file.suffix in (".xlsx", "") and is_workbook(file):
            return {f"{file.name}#{name}": sheet for name, sheet in open_book(file.data()).items()}
        return {file.name: csv_sheet(file.data())} if _may_be_table(file) else {}


def _may_be_table(file: Member) -> bool:
    return file.suffix in TABLE_SUFFIXES and bool(file.head().strip())


def _in_tables(texts: dict[str, Sheet], undirected: bool) -> tuple[Network, set[str]]:
    """The network, and the files that it came from."""
    if not texts:
        raise InputError("it holds no BloodHound data and no CSV. Name the network's file.")
    # MulVAL also writes both together, as AttackGraph.txt.
    tables = {
        name: sheet.text for name, sheet in texts.items() if not name.casefold().endswith("attackgraph.txt")
    }
    vertices = [item for item in tables.items() if mulval.looks_like_vertices(item[1])]
    if not vertices:
        # Notes go into the report, so they name a sheet without the folders that all of them share.
        shared = os.path.commonpath([Path(name).resolve().parent for name in texts])
        by_name = {Path(name).name: sheet for name, sheet in texts.items()}
        by_path = {os.path.relpath(Path(name).resolve(), shared): sheet for name, sheet in texts.items()}
        sheets = by_name if len(by_name) == len(texts) else by_path
        return build_network(sheet_items(sheets), undirected=undirected), set(texts)
    arcs = [item for item in tables.items() if item not in vertices and mulval.looks_like_arcs(item[1])]
    arcs = [item for item in arcs if "arcs" in Path(item[0]).name.casefold()] or arcs
    if (len(vertices), len(arcs)) != (1, 1):
        raise InputError(
            f"MulVAL writes one VERTICES.CSV and one ARCS.CSV; here are {len(vertices)} and {len(arcs)}."
        )
    _refuse_undirected(undirected, "MulVAL")
    return mulval.mulval_network(vertices[0], arcs[0]), {vertices[0][0], arcs[0][0]}


def _refuse_undirected(undirected: bool, format_: str) -> None:
    if undirected:
        raise InputError(f"{format_} says which way each step runs. Drop `undirected=`.")
