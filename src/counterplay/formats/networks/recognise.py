"""Which format a network's files are in."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from counterplay.core.errors import InputError, in_file, listed
from counterplay.core.io.archives import Member, is_workbook
from counterplay.core.io.files import parse_json
from counterplay.core.io.markup import parse_yaml
from counterplay.core.progress import Progress
from counterplay.decoys.network import Network
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.networks import mulval
from counterplay.formats.networks.attributes import build_network
from counterplay.formats.networks.bloodhound.collection import read_collection
from counterplay.formats.networks.bloodhound.opengraph import is_opengraph
from counterplay.formats.networks.bloodhound.sharphound import is_sharphound
from counterplay.formats.networks.edge_table import edge_table_items
from counterplay.formats.networks.gml import gml_items, looks_like_gml
from counterplay.formats.networks.graphml import graphml_items
from counterplay.formats.networks.nasim import looks_like_nasim, nasim_network
from counterplay.formats.networks.node_link import node_link_items
from counterplay.formats.networks.sheets import sheet_items
from counterplay.formats.tables.table import Sheet, csv_sheet
from counterplay.formats.tables.workbook import open_book

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", "")
OPENGRAPH_START = re.compile(rb'"graph"\s*:\s*\{\s*"(nodes|edges)"')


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
        by_name = {Path(name).name: sheet for name, sheet in texts.items()}
        sheets = by_name if len(by_name) == len(texts) else texts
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
