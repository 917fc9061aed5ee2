"""A BloodHound collection as a network: from ordinary users to Tier Zero."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from counterplay.core.arrays import Bools, Ints
from counterplay.core.columns import Column
from counterplay.core.errors import InputError, listed
from counterplay.core.io.archives import Member
from counterplay.core.progress import Progress
from counterplay.core.text import counted
from counterplay.decoys.edges import EdgeColumns, NodeId
from counterplay.decoys.graph import reachable
from counterplay.decoys.network import Network, Node
from counterplay.formats.networks.bloodhound.directory import (
    TARGET_SHIFT,
    Directory,
    derive_links,
    ends_of,
    kinds_of,
    ordinary_users,
    tier_zero,
)
from counterplay.formats.networks.bloodhound.kinds import NOT_DERIVED, NOT_TRAVERSABLE, TRAVERSABLE, crossing
from counterplay.formats.networks.bloodhound.opengraph import add_opengraph
from counterplay.formats.networks.bloodhound.sharphound import add_sharphound

# Beyond this many links, only those that can change the loss become edges.
MOST_LINKS_KEPT_WHOLE = 200_000


def read_collection(
    files: list[Member], graphs: dict[str, Any], with_roles: Callable[[Network], Network], progress: Progress
) -> Network:
    """From SharpHound's `files` and OpenGraph's documents. `with_roles` applies the user's own roles."""
    directory, done, total = Directory(), 0, sum(file.size for file in files)
    for file in files:
        add_sharphound(directory, file, partial(_report, progress, done, total))
        done += file.size
    if graphs:
        add_opengraph(directory, graphs)
    derive_links(directory)
    is_target = tier_zero(directory)
    is_entry = ordinary_users(directory, is_target)
    links, notes = _steps(directory)
    ids, names = directory.objects.ids, directory.names
    kept = np.flatnonzero(~directory.mask(directory.deleted))
    nodes = (
        Node(ids[at], entry, target, label=names.get(at) or directory.domains.get(ids[at], ""))
        for at, entry, target in zip(
            kept.tolist(), is_entry[kept].tolist(), is_target[kept].tolist(), strict=True
        )
    )
    network = with_roles(Network(tuple(nodes), ()))
    if files:
        _require_entries(directory, network)
        notes = _what_was_collected(directory, network) + notes
    if is_cut := len(links) > MOST_LINKS_KEPT_WHOLE:
        before, links = len(links), links[_on_routes(links, network, kept, len(ids))]
        notes.append(f"Of {before:,} links, the {len(links):,} that lead from an entry to a target are kept.")
    edges, all_notes = _edges(directory, links), (*notes, *directory.notes, *network.notes)
    return msgspec.structs.replace(network, edges=edges, notes=all_notes, is_cut_to_roles=is_cut)


def _report(progress: Progress, before: int, total: int, done: int) -> None:
    progress("Reading the collection", (before + done) / total)


def _steps(directory: Directory) -> tuple[Ints, list[str]]:
    """The links that an attacker can cross, in order and once each."""
    links = np.frombuffer(directory.links, np.int64)
    links.sort()
    counts = np.bincount(kinds_of(links), minlength=len(directory.kinds.ids))
    is_step = np.array(
        [name in TRAVERSABLE or at in directory.own_kinds for at, name in enumerate(directory.kinds.ids)]
    )
    unused = {directory.kinds.ids[at]: counts[at] for at in np.flatnonzero(counts * ~is_step)}
    found = {
        "Links that give no control on their own": {
            name: n for name, n in unused.items() if name in NOT_TRAVERSABLE
        },
        "Rights that we do not know, not used": {
            name: n for name, n in unused.items() if name not in NOT_TRAVERSABLE
        },
        "Not used": +(directory.passed_over + Counter({"deleted objects": len(directory.deleted)})),
    }
    notes = [
        f"{what}: {listed(f'{name} ({n:,})' for name, n in some.items())}."
        for what, some in found.items()
        if some
    ]
    links = directory.without_deleted(links[is_step[kinds_of(links)] & (np.diff(links, prepend=-1) > 0)])
    return links[np.not_equal(*ends_of(links))], notes


def _require_entries(directory: Directory, network: Network) -> None:
    if not any(node.is_entry for node in network.nodes):
        users = len(directory.of_type("users"))
        cause = (
            f"each of its {counted(users, 'user')} is in Tier Zero or disabled"
            if users
            else "it has no users"
        )
        raise InputError(
            f"the collection has no entry: {cause}. Pass its whole zip or folder, or `entries=`."
        )


def _what_was_collected(directory: Directory, network: Network) -> list[str]:
    types, computers = Counter(directory.types.values()), set(directory.of_type("computers"))
    entries, targets = (
        sum(getattr(node, role) for node in network.nodes) for role in ("is_entry", "is_target")
    )
    missing = [name for name in ("users", "groups", "computers", "domains", "ous", "gpos") if not types[name]]
    return [
        f"BloodHound: {listed(f'{name} {count:,}' for name, count in types.most_common())}.",
        f"Entries, by default the enabled users outside Tier Zero: {entries:,}.",
        f"Targets, by default Tier Zero: {targets:,}.",
        f"Not derived, so routes through them are missing: {NOT_DERIVED}.",
        f"Of {counted(len(computers), 'computer')}, {len(computers - directory.with_sessions):,} had no "
        f"session data and {len(computers - directory.with_local_groups):,} no local groups.",
        *(
            [f"The collection has no {listed(missing)}, so routes through them are missing."]
            if missing
            else []
        ),
    ]


def _on_routes(links: Ints, network: Network, numbers: Ints, size: int) -> Bools:
    """No attacker goes on from a target that is worth the most, and most rights are held by those."""
    is_entry, is_target, is_end = np.zeros((3, size), np.bool_)
    is_end[:] = True
    for kind in network.kinds():
        is_entry[numbers[[network.index[id_] for id_ in kind.entries]]] = True
        values = np.full(size, -1.0)
        values[numbers[[network.index[id_] for id_ in kind.targets]]] = list(kind.targets.values())
        is_target |= values >= 0
        is_end &= values == values.max()
    sources, targets = ends_of(links)
    is_kept: Bools = ~is_end[sources]
    sources, targets = sources[is_kept], targets[is_kept]
    is_kept[is_kept] = (
        reachable(sources, targets, is_entry)[sources] & reachable(targets, sources, is_target)[targets]
    )
    return is_kept


def _edges(directory: Directory, links: Ints) -> EdgeColumns:
    """One for each pair of objects."""
    starts = np.flatnonzero(np.diff(links >> TARGET_SHIFT, prepend=-1))
    ids, (sources, targets) = directory.objects.ids, ends_of(links[starts])
    types = Column.of([directory.types.get(at, "") for at in range(len(ids))]).take(targets)
    names = _kinds_by_pair(Column(directory.kinds.ids, kinds_of(links)), starts)
    crossings = names.beside(types).compacted().mapped(lambda pair: crossing(*pair))
    return EdgeColumns(
        Column[NodeId](ids, sources.astype(np.int32)),
        Column[NodeId](ids, targets.astype(np.int32)),
        allowed=crossings.mapped(lambda kind: bool(kind.decoy)),
        technique=crossings.mapped(lambda kind: kind.technique),
        label=names.mapped(", ".join),
        decoy=crossings.mapped(lambda kind: kind.decoy),
    )


def _kinds_by_pair(kinds: Column[str], starts: Ints) -> Column[tuple[str, ...]]:
    """Each pair's kinds run from its start to the next pair's. Pairs with equally many are read together."""
    counts = np.diff(starts, append=len(kinds))
    names: list[tuple[str, ...]] = []
    codes = np.zeros(len(starts), np.int32)
    for count in np.unique(counts).tolist():
        pairs = np.flatnonzero(counts == count)
        rows = kinds.codes[starts[pairs, None] + np.arange(count)].astype(np.int16)
        _, firsts, found = np.unique(
            rows.view(f"V{2 * count}").ravel(), return_index=True, return_inverse=True
        )
        codes[pairs] = len(names) + found
        names += [tuple(kinds.values[kind] for kind in row) for row in rows[firsts].tolist()]
    return Column(names, codes)
