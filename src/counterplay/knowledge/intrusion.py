"""A real intrusion, as the set of techniques that it is known to have used."""

from collections.abc import Iterable, Mapping

from counterplay.knowledge.attack import Attack
from counterplay.knowledge.remap import live_ids


def techniques_of(attack: Attack, ids: Iterable[str], without: Iterable[str]) -> frozenset[str]:
    """The live ones, less those that have only tactics in `without`, and any parent beside its own child."""
    unscored = set(without)
    live = {live for id_ in ids for live in live_ids(attack, id_)}
    kept = {id_ for id_ in live if not unscored.issuperset(attack.techniques[id_].tactics)}
    return frozenset(id_ for id_ in kept if kept.isdisjoint(attack.children.get(id_, ())))


def meanings(attack: Attack, technique: str) -> Mapping[str, float]:
    """What a report may mean by an ID. A bare parent is itself or a sub-technique, by their users' counts."""
    users = {id_: attack.prevalence[id_] for id_ in (technique, *attack.children.get(technique, ()))}
    total = sum(users.values())
    return {id_: count / total for id_, count in users.items() if count} if total else {technique: 1.0}
