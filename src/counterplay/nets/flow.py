"""How tokens can flow through a net, read from its arcs alone."""

import math
from collections import defaultdict

from counterplay.nets.net import Net, Transition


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
