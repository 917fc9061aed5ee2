"""A net's phases, as its transitions' names show them."""

import re
from collections import defaultdict

from counterplay.nets.flow import Flow
from counterplay.nets.net import Transition

# "execution/T1059/attempt", or the PNPSC authors' "aT3".
PREFIX = re.compile(r"([^/]+)/.|([a-z])T\d+$")
PUBLISHED = {"a": "Explore", "b": "Experiment", "c": "Exploit", "d": "Goals"}


def phases_by_name(flow: Flow) -> dict[str, list[Transition]]:
    """Phases and their transitions, in the order that tokens reach them. "" holds those with no phase."""
    phases = defaultdict(list)
    for item in sorted(flow.net.transitions, key=flow.depth_of):
        found = PREFIX.match(item.name)
        phases[found[1] or found[2] if found else ""].append(item)
    titles = PUBLISHED if phases.keys() == PUBLISHED.keys() else {}
    return {titles.get(name, name): items for name, items in phases.items()}
