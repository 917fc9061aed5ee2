"""Network files, recognised by their content."""

from collections.abc import Iterable, Mapping

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, listed, quoted
from counterplay.core.io.archives import Paths, members_of, name_of, one_or_more
from counterplay.core.io.files import StrPath, read_bytes
from counterplay.core.progress import Progress, silent
from counterplay.decoys.network import Network, NodeId, validate_network
from counterplay.formats.networks.attackers import attacker_kinds
from counterplay.formats.networks.attributes import build_network
from counterplay.formats.networks.node_link import node_link_items
from counterplay.formats.networks.recognise import network_in
from counterplay.formats.tables import cells
from counterplay.formats.tables.workbook import only_sheet

Roles = Iterable[NodeId] | Mapping[NodeId, float | None]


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
    """Read node-link JSON, GraphML, GML, sheets, BloodHound, MulVAL or NASim: files, a folder or a zip.

    `entries` and `targets` replace the file's own. Each is a list of nodes, a mapping from node to weight or
    value, or a list of texts such as "db=100". A file of `attackers` replaces them with several kinds.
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
        with in_file(attackers):
            validate_network(network)
    return msgspec.structs.replace(network, source=listed(map(name_of, paths), 3))


@checked
def network_from_node_link(document: Mapping[str, object]) -> Network:
    """A network from what `networkx.node_link_data` returns."""
    return build_network(node_link_items(document), undirected=False)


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
