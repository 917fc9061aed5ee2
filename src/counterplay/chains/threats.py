"""The threat profile: which actors to defend against, and on which platforms."""

from collections.abc import Iterable

from counterplay.core.errors import InputError, did_you_mean, listed, quoted
from counterplay.core.text import name_key
from counterplay.knowledge.attack import Actor, Attack

FEWEST_TECHNIQUES = 10


def threat_profile(attack: Attack, threats: Iterable[str]) -> list[Actor]:
    """The named actors or, with none named, every well-documented group and campaign."""
    named = {actor.id: actor for actor in (find_actor(attack, threat) for threat in threats)}
    profile = list(named.values()) or [
        actor
        for actor in attack.actors.values()
        if actor.kind != "software" and len(attack.repertoire(actor)) >= FEWEST_TECHNIQUES
    ]
    if not profile:
        raise InputError(
            f"{attack.title} has no group or campaign with {FEWEST_TECHNIQUES} techniques. "
            "Name the threats with --threat."
        )
    return profile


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


def find_platforms(attack: Attack, names: Iterable[str]) -> tuple[str, ...]:
    known = {name_key(platform): platform for platform in attack.platforms}
    found = set()
    for name in names:
        if name_key(name) not in known:
            raise InputError(
                f"{attack.title} has no platform {quoted(name)}.{did_you_mean(name, attack.platforms)} "
                f"Its platforms are: {', '.join(attack.platforms) or 'none'}."
            )
        found.add(known[name_key(name)])
    return tuple(sorted(found))
