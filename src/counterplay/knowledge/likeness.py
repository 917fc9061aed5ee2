"""Which further techniques an actor is likely to use, judged by actors that are like it.

It is kernel ridge regression from an actor's repertoire to its techniques. The constants were chosen on
Enterprise v12.1 alone, by hiding techniques of its newest actors.
"""

from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Actor, Attack, parent_of

SHARPNESS, RIDGE = 1.5, 4.0
BROAD_TRAITS = 0.6  # parents, tactics and the actor's kind, against a technique of average rarity
RECENCY, SIZE_DISCOUNT = 1.5, 0.4  # newer actors count for more, and those that use everything for less


def usage(techniques: Sequence[str], repertoires: Sequence[Collection[str]]) -> Floats:
    """[repertoire, technique], as 0 or 1. Other techniques are left out."""
    column = {id_: at for at, id_ in enumerate(techniques)}
    used = np.zeros((len(repertoires), len(techniques)))
    for row, repertoire in enumerate(repertoires):
        used[row, [column[id_] for id_ in repertoire if id_ in column]] = 1
    return used


def newness(actors: Sequence[Actor]) -> Floats:
    """From 0 to 1 within each kind, since MITRE numbers its entries as it adds them."""
    ranks = np.zeros(len(actors))
    for kind in {actor.kind for actor in actors}:
        rows = sorted(
            (at for at, actor in enumerate(actors) if actor.kind == kind), key=lambda at: actors[at].id
        )
        ranks[rows] = np.arange(1, len(rows) + 1) / len(rows)
    return ranks


class Likeness:
    def __init__(self, attack: Attack) -> None:
        self.actors, self.techniques = list(attack.actors.values()), list(attack.techniques)
        self.used = usage(self.techniques, [attack.repertoire(actor) for actor in self.actors])
        parents = sorted(set(map(parent_of, self.techniques)))
        self.parents = usage(parents, [[parent_of(id_)] for id_ in self.techniques])
        self.tactics = usage(
            [at.key for at in attack.tactics], [at.tactics for at in attack.techniques.values()]
        )
        self.rarity = np.sqrt(np.log((len(self.actors) + 1) / (self.used.sum(0) + 1)))
        self.traits = self._traits(self.used, self.actors)
        weights = np.exp(RECENCY * newness(self.actors)) * self.used.sum(1).clip(1) ** -SIZE_DISCOUNT
        self.inverse = np.linalg.inv(self._kernel(self.traits) + np.diag(RIDGE * weights.mean() / weights))

    def of_newcomers(self, used: Floats, actors: Sequence[Actor]) -> Floats:
        """Scores, as [actor, technique], for actors that it was not fitted to."""
        return self._kernel(self._traits(used, actors)) @ self.inverse @ self.used

    def of_known(self, rows: Sequence[int]) -> Floats:
        """The same for its own actors, each as if the fit had left it out."""
        return np.asarray(
            self.used[rows] - self.inverse[rows] @ self.used / self.inverse.diagonal()[rows, None]
        )

    def _traits(self, used: Floats, actors: Sequence[Actor]) -> Floats:
        kind = 2 * np.eye(2)[[int(actor.kind == "software") for actor in actors]]
        broad = np.hstack([used @ self.parents > 0, np.sqrt(used @ self.tactics), kind])
        traits = np.hstack([used * self.rarity, BROAD_TRAITS * broad])
        return np.asarray(traits / np.linalg.norm(traits, axis=1, keepdims=True))

    def _kernel(self, traits: Floats) -> Floats:
        return np.asarray((traits @ self.traits.T) ** SHARPNESS)


def likeness_of(attack: Attack) -> Likeness:
    """Fitted once for each release, and kept with it."""
    if "likeness" not in (kept := vars(attack)):
        kept["likeness"] = Likeness(attack)
    return cast(Likeness, kept["likeness"])
