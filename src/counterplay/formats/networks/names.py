"""Names that tell a network's nodes apart, since a plan names its decoys by them."""

from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from counterplay.core.text import spelling
from counterplay.decoys.network import Node


def told_apart(nodes: Collection[Node]) -> tuple[Node, ...]:
    """A label that is also another node's label or ID gains its own node's ID, as in "switch (n2)"."""
    if not any(node.label for node in nodes):
        return tuple(nodes)
    uses = Counter(name for node in nodes for name in {spelling(node.id), spelling(node.name)})
    return tuple(
        # As an alias, the bare label is still refused for its true cause: it could be either node.
        replace(node, label=f"{node.label} ({node.id})", alias=node.alias or node.label)
        if node.name != str(node.id) and uses[spelling(node.label)] > 1
        else node
        for node in nodes
    )
