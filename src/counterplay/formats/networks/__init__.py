"""Network files, recognised by their content."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from counterplay.core.errors import InputError, in_file, quoted
from counterplay.core.files import StrPath, parse_json, read_text
from counterplay.decoys.network import Network, NodeId, validate_network
from counterplay.formats import cells
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.networks.attackers import attacker_kinds
from counterplay.formats.networks.attributes import build_network
from counterplay.formats.networks.edge_table import edge_table_items
from counterplay.formats.networks.graphml import graphml_items
from counterplay.formats.networks.node_link import node_link_items

Roles = Iterable[NodeId] | Mapping[NodeId, float | None]


def read_network(
    path: StrPath,
    *,
    entries: Roles = (),
    targets: Roles = (),
    undirected: bool = False,
    attackers: StrPath | None = None,
) -> Network:
    """Read node-link JSON, GraphML or a CSV of edges.

    `entries` and `targets` replace the file's own. Each is a list of nodes, a mapping from node to weight or
    value, or a list of texts such as "db=100". A file of `attackers` replaces them with several kinds.
    """
    if attackers and (entries or targets):
        raise InputError("--attackers names the entries and targets. Drop --entry and --target.")
    with in_file(path):
        text = read_text(path)
        if looks_like_json(text):
            items = node_link_items(parse_json(text))
        else:
            items = graphml_items(text) if looks_like_xml(text) else edge_table_items(text)
        network = build_network(items, undirected=undirected)
        network = network.with_roles(_numbered(network, entries), _numbered(network, targets))
        with in_file(attackers):
            if attackers:
                kinds, notes = attacker_kinds(read_text(attackers), network)
                network = msgspec.structs.replace(
                    network.with_attackers(kinds), notes=(*network.notes, *notes)
                )
            validate_network(network)
        return msgspec.structs.replace(network, source=Path(path).name)


def network_from_node_link(document: Mapping[str, object]) -> Network:
    """A network from what `networkx.node_link_data` returns."""
    return build_network(node_link_items(document), undirected=False)


def _numbered(network: Network, roles: Roles) -> Mapping[NodeId, float | None]:
    if isinstance(roles, Mapping):
        return roles
    numbers: dict[NodeId, float | None] = {}
    for text in [roles] if isinstance(roles, str) else roles:
        name, _, number = str(text).rpartition("=")
        # Directory names such as "CN=db" hold an equals sign of their own.
        if name and text not in network.index and not any(node.name == text for node in network.nodes):
            numbers[name] = cells.non_negative(f"the number after {quoted(name + '=')}", number)
        else:
            numbers[text] = None
    return numbers
