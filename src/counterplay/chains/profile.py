"""Who the attacker is: which actors, on which platforms, and what they know."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.errors import InputError, did_you_mean, listed, quoted, require_range
from counterplay.core.text import name_key
from counterplay.knowledge.attack import Actor, Attack, Threat, ThreatLayer
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.likeness import likeness_of
from counterplay.knowledge.platforms import commonest_first, shown_by
from counterplay.knowledge.remap import live_ids

FEWEST_TECHNIQUES = 10


class AttackerProfile(msgspec.Struct, frozen=True):
    """The attacker as a user describes it. `rank_chains` says what each field means."""

    threats: tuple[Threat, ...] = ()
    platforms: tuple[str, ...] = ()
    awareness: float = defaults.AWARENESS
    novelty: float = defaults.NOVELTY
    are_platforms_shown: bool = False  # by the team's files, where the user named none

    def __post_init__(self) -> None:
        require_range("awareness", self.awareness, 0, 1)
        require_range("the novelty", self.novelty, 0, 1000)

    def against(self, coverage: Coverage) -> AttackerProfile:
        """With the platforms that the team's files show, unless some are named."""
        if self.platforms or not (shown := shown_by(coverage)):
            return self
        attack = coverage.attack
        for layer in (threat for threat in self.threats if isinstance(threat, ThreatLayer)):
            # The user drew this threat, so the plan must be for somewhere that it can happen.
            ids = [live for id_ in layer.techniques for live in live_ids(attack, id_)]
            places = {name for id_ in ids for name in attack.techniques[id_].platforms} - {"PRE"}
            if places.isdisjoint(shown):
                shown = tuple(sorted([*shown, *commonest_first(places)[:1]]))
        return msgspec.structs.replace(self, platforms=shown, are_platforms_shown=True)


def threat_actors(attack: Attack, threats: Iterable[Threat]) -> list[Actor]:
    """The named actors or, with none named, every well-documented group and campaign."""
    named: dict[str, Actor] = {}
    for threat in threats:
        actor = find_actor(attack, threat) if isinstance(threat, str) else _actor_of(attack, threat)
        if named.setdefault(actor.id, actor) != actor:
            raise InputError(f"two different threat layers are named {quoted(actor.id)}. Rename one.")
    profile = list(named.values()) or [
        actor
        for actor in attack.actors.values()
        if actor.kind != "software" and len(attack.repertoire(actor)) >= FEWEST_TECHNIQUES
    ]
    if not profile:
        raise InputError(
            f"{attack.title} has no group or campaign with {FEWEST_TECHNIQUES} techniques. "
            "Name the threats with `threats=`."
        )
    return profile


def threat_notes(attack: Attack, threats: Iterable[Threat]) -> list[str]:
    notes: list[str] = []
    for layer in (threat for threat in threats if isinstance(threat, ThreatLayer)):
        notes += layer.notes
        if lost := [id_ for id_ in layer.techniques if not live_ids(attack, id_)]:
            notes.append(f"Threat {layer.id}: IDs that {attack.title} lacks, not used: {', '.join(lost)}.")
    return notes


def _actor_of(attack: Attack, layer: ThreatLayer) -> Actor:
    uses = sorted({live for id_ in layer.techniques for live in live_ids(attack, id_)})
    if not uses or layer.domain not in ("", attack.domain):
        raise InputError(
            f"{layer.id}: the threat layer has no technique of {attack.title}. "
            "For another domain, pass its STIX bundle with `attack=`."
        )
    return Actor(layer.id, layer.name, "layer", uses=tuple(uses))


def find_actor(attack: Attack, threat: str) -> Actor:
    """An actor by ID, then by name, then by alias."""
    if actor := attack.actors.get(attack.successor(threat.strip().upper())):
        return actor
    key = name_key(threat)
    actors = attack.actors.values()
    matches = [actor for actor in actors if name_key(actor.name) == key] or [
        actor for actor in actors if key in map(name_key, actor.aliases)
    ]
    # Software is often named after the group that wrote it, and people mean the group.
    matches = [actor for actor in matches if actor.kind == "group"] or matches
    if len(matches) > 1:
        choices = listed(f"{actor.id} ({actor.kind} {actor.name})" for actor in matches)
        raise InputError(f"the threat {quoted(threat)} could be {choices}. Name it by its ID.")
    if not matches:
        names = (name for actor in actors for name in (actor.id, actor.name, *actor.aliases))
        raise InputError(
            f"{attack.title} has no group, campaign or software {quoted(threat)}."
            f"{did_you_mean(threat, names)}"
        )
    return matches[0]


def inferred_techniques(attack: Attack, actors: Sequence[Actor], novelty: float) -> list[tuple[str, ...]]:
    """For each actor, `novelty` times as many techniques as it is known to use, the likeliest first."""
    known = [actor.id for actor in actors if actor.kind != "layer"]  # A layer is taken as it is drawn.
    if not novelty or not known:
        return [()] * len(actors)
    likeness, order = likeness_of(attack), list(attack.actors)
    rows = [order.index(id_) for id_ in known]
    used, by_anyone, found = likeness.used[rows], likeness.used.any(0), {}
    for id_, own, scores in zip(known, used, likeness.of_known(rows), strict=True):
        ranked = np.argsort(-scores.round(9), kind="stable")
        ranked = ranked[((own == 0) & by_anyone)[ranked]][: round(novelty * own.sum())]
        found[id_] = tuple(likeness.techniques[at] for at in ranked)
    return [found.get(actor.id, ()) for actor in actors]
