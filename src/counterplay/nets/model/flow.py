"""How tokens can flow through a net, read from its arcs alone."""

import math
import re
from collections import Counter, defaultdict

from counterplay.nets.model.net import Net, Transition

# "execution/T1059/attempt", or the PNPSC authors' "aT3". In a composed net, "part:" comes first.
PREFIX = re.compile(r"([^/]*:)?(?:([^/]+)/.|([a-z])T\d+$)?")
PUBLISHED = {"a": "Explore", "b": "Experiment", "c": "Exploit", "d": "Goals"}


class Flow:
    def __init__(self, net: Net) -> None:
        self.net = net
        self.marked = {place.name for place in net.places if place.tokens}
        self.producers: dict[str, list[Transition]] = defaultdict(list)
        self.consumers: dict[str, list[Transition]] = defaultdict(list)
        for item in net.transitions:
            for place in item.inputs:
                self.consumers[place].append(item)
            for place, tokens in item.token_changes.items():
                if tokens > 0:
                    self.producers[place].append(item)
        self.depth = self._depths()

    def _depths(self) -> dict[str, int]:
        """The fewest rounds of firing that could mark each place. One that none could is left out."""
        depth = dict.fromkeys((place.name for place in self.net.places if place.tokens), 0)
        depth |= {
            place: 1
            for item in self.net.transitions
            if not item.inputs
            for place in item.outputs
            if place not in depth
        }
        missing = {item.name: len(item.inputs) for item in self.net.transitions}
        queue = list(depth)
        for place in queue:
            for item in self.consumers[place]:
                missing[item.name] -= 1
                fresh = [] if missing[item.name] else [out for out in item.outputs if out not in depth]
                depth |= dict.fromkeys(fresh, depth[place] + 1)
                queue += fresh
        return depth

    def depth_of(self, transition: Transition) -> float:
        return max((self.depth.get(place, math.inf) for place in transition.inputs), default=0)

    def cues(self, player: str) -> dict[str, tuple[str, ...]]:
        """For each of a player's transitions, the last places that it sees a token pass on the way there.

        Changing the rate at a cue is never too late, and costs nothing in an episode that does not get there.
        A transition that a token can reach unseen has no cues: any moment may be the last.
        """
        observed = set(self.net.player(player).observes)
        return {item.name: self._cues(item, observed) for item in self.net.controlled_by(player)}

    def _cues(self, transition: Transition, observed: set[str]) -> tuple[str, ...]:
        passed: dict[str, None] = {}
        queue = [transition]
        for item in queue:
            # Every input must be marked, so one is enough to follow: the seen one, or the last to be marked.
            place = max(
                item.inputs, key=lambda name: (name in observed, self.depth.get(name, 0)), default=None
            )
            if place is None or (place in self.marked and place not in observed):
                return ()
            if place not in passed and place not in observed:
                queue += self.producers[place]
            passed[place] = None
        return tuple(place for place in passed if place in observed)

    def read_after(self, places: tuple[str, ...]) -> set[str]:
        """The places that a transition downstream of `places` reads."""
        queue, reached, read = list(places), set(places), set()
        for place in queue:
            for item in self.consumers[place]:
                read |= item.reads
                queue += item.outputs.keys() - reached
                reached.update(item.outputs)
        return read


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
