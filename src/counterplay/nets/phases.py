"""A net's phases, as its transitions' names show them."""

import re
from collections import Counter, defaultdict

from counterplay.nets.flow import Flow
from counterplay.nets.net import Transition

# "execution/T1059/attempt", or the PNPSC authors' "aT3". In a composed net, "part:" comes first.
PREFIX = re.compile(r"([^/]*:)?(?:([^/]+)/.|([a-z])T\d+$)?")
PUBLISHED = {"a": "Explore", "b": "Experiment", "c": "Exploit", "d": "Goals"}


def phases_by_name(flow: Flow) -> dict[str, list[Transition]]:
    """Phases and their transitions, in the order that tokens reach them. "" holds those with no phase."""
    phases = defaultdict(list)
    for item in sorted(flow.net.transitions, key=flow.depth_of):
        found = PREFIX.match(item.name)
        part, before_slash, letter = found.groups("") if found else ("", "", "")
        phases[part, before_slash or letter].append(item)
    sizes = Counter(part for part, _ in phases)

    def title(part: str, phase: str) -> str:
        is_published = sizes[part] == len(PUBLISHED) and all((part, key) in phases for key in PUBLISHED)
        return part + (PUBLISHED[phase] if is_published else phase)

    return {title(*key): items for key, items in phases.items()}
