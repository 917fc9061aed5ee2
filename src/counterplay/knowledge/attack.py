"""One release of one ATT&CK domain. Only live objects are kept; retired ones survive as IDs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from importlib import resources
from typing import Literal

import msgspec

from counterplay.core.errors import InputError, did_you_mean, quoted
from counterplay.core.results import Result
from counterplay.core.text import name_key

# A sub-technique as people type it: T1003.001, T1003-001, and lists or ranges such as T1003.001/.002.
TECHNIQUE_ID = re.compile(
    r"(?<![A-Z0-9])(T\d{4})"
    r"((?: ?[./_:-] ?| ?\(\.?| )0\d\d(?: ?[,/&-] ?\.?0\d\d)*|[./_]\d+)?"
    r"(?![A-Z0-9]|[./_]\d)",
    re.IGNORECASE | re.ASCII,
)

BUILT_IN_TABLE = "enterprise-18.1.json"
MITRE_NOTICE = (
    "© 2025 The MITRE Corporation. This work is reproduced and distributed with the permission of "
    "The MITRE Corporation."
)

DOMAINS = ("enterprise", "ics", "mobile")

ActorKind = Literal["group", "campaign", "software", "layer"]
LATE_TACTICS = ("exfiltration", "impact")  # An alert here can only limit the harm, so they are scored apart.
UNSCORED_TACTICS = ("reconnaissance", "resource-development", *LATE_TACTICS)  # Nobody sees the first two.


class Tactic(msgspec.Struct, frozen=True):
    id: str
    key: str  # such as "initial-access"
    name: str


class Channel(msgspec.Struct, frozen=True, array_like=True, order=True, gc=False):
    """What one of ATT&CK's analytics reads. It is stored as a list, to keep the table small."""

    log: str  # such as "WinEventLog:Sysmon"
    events: str  # such as "EventCode=1"; it may be empty
    component: str  # such as "Process Creation"
    platforms: tuple[str, ...]  # none means any


class Technique(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    tactics: tuple[str, ...]
    platforms: tuple[str, ...] = ()
    strategies: tuple[str, ...] = ()  # detection strategy IDs
    log_sources: dict[str, tuple[str, ...]] = {}  # each with its platforms; none means any
    channels: tuple[Channel, ...] = ()  # none before v18, or in a download by an earlier Counterplay

    def runs_on(self, platforms: tuple[str, ...]) -> bool:
        """On any of `platforms`; with none named, anywhere will do."""
        return not platforms or not set(platforms).isdisjoint(self.platforms)

    def channels_on(self, platforms: tuple[str, ...]) -> list[Channel]:
        """Where it shows on any of `platforms`. A release with no channels names whole logs."""
        channels = self.channels or [Channel(name, "", "", where) for name, where in self.log_sources.items()]
        return [
            at for at in channels if not platforms or not at.platforms or set(at.platforms) & set(platforms)
        ]

    def first_of(self, platforms: tuple[str, ...]) -> str:
        """The first that it runs on, or else the very first; empty where none is named."""
        return next((name for name in platforms if name in self.platforms), platforms[0] if platforms else "")


class Actor(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    kind: ActorKind
    aliases: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()  # techniques with a direct link
    campaigns: tuple[str, ...] = ()  # campaigns attributed to this group


class ThreatLayer(msgspec.Struct, frozen=True):
    """An actor that a user describes, by technique IDs of any release."""

    id: str
    name: str
    techniques: tuple[str, ...]
    domain: str = ""
    notes: tuple[str, ...] = ()


Threat = str | ThreatLayer


class AttackSummary(Result, frozen=True):
    domain: str
    release: str | None
    tactics: tuple[str, ...]
    techniques: int  # sub-techniques included
    sub_techniques: int
    groups: int
    campaigns: int
    software: int
    platforms: tuple[str, ...]
    notice: str = MITRE_NOTICE


class Attack(msgspec.Struct, frozen=True, dict=True):
    """One release of one ATT&CK domain, from `read_attack`.

    Attributes:
        domain: Such as "enterprise-attack".
        release: Such as "18.1", or None for a bundle that does not state it.
        tactics: In the matrix's order.
        techniques, actors: The live ones, by ID.
        revoked: Each revoked ID, and the ID that directly replaced it.
        deprecated: The IDs of techniques that were retired with no replacement.
    """

    domain: str
    release: str | None
    tactics: tuple[Tactic, ...]
    techniques: dict[str, Technique]
    actors: dict[str, Actor]
    revoked: dict[str, str]
    deprecated: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<{self.title}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self) -> AttackSummary:
        kinds = Counter(actor.kind for actor in self.actors.values())
        return AttackSummary(
            domain=self.domain,
            release=self.release,
            tactics=tuple(tactic.key for tactic in self.tactics),
            techniques=len(self.techniques),
            sub_techniques=sum(map(len, self.children.values())),
            groups=kinds["group"],
            campaigns=kinds["campaign"],
            software=kinds["software"],
            platforms=tuple(self.platforms),
        )

    @property
    def title(self) -> str:
        domain = self.domain.removesuffix("-attack")
        release = f"v{self.release}" if self.release else "(release not stated)"
        return f"ATT&CK {'ICS' if domain == 'ics' else domain.title()} {release}"

    @cached_property
    def prevalence(self) -> Counter[str]:
        """n(t): how many actors have a direct link to each technique."""
        return Counter(technique for actor in self.actors.values() for technique in actor.uses)

    @cached_property
    def platforms(self) -> list[str]:
        return sorted({name for technique in self.techniques.values() for name in technique.platforms})

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """The sub-techniques of each technique that has any."""
        found = defaultdict(list)
        for technique in self.techniques:
            if parent_of(technique) != technique and parent_of(technique) in self.techniques:
                found[parent_of(technique)].append(technique)
        return dict(found)

    def repertoire(self, actor: Actor) -> set[str]:
        """What an actor uses, itself or in the campaigns attributed to it."""
        return set(actor.uses).union(*(self.actors[campaign].uses for campaign in actor.campaigns))

    def full_name(self, technique: str) -> str:
        """A sub-technique's name means little without its parent's."""
        lineage = dict.fromkeys([parent_of(technique), technique])
        return ": ".join(self.techniques[id_].name for id_ in lineage if id_ in self.techniques)

    def successor(self, id_: str) -> str:
        """Follow `revoked-by` to the end."""
        seen = set()
        while id_ in self.revoked and id_ not in seen:
            seen.add(id_)
            id_ = self.revoked[id_]
        return id_


def parent_of(technique: str) -> str:
    """A sub-technique's parent; a parent is its own."""
    return technique.partition(".")[0]


def technique_ids_in(text: str) -> list[str]:
    """The IDs in text such as "LSASS Memory (t1003.001)", in ATT&CK's spelling."""
    ids = []
    for parent, suffix in TECHNIQUE_ID.findall(text):
        numbers = re.findall(r"\d+", suffix)
        for first, last in re.findall(r"(\d+) ?- ?\.?(\d+)", suffix):
            numbers += [f"{between:03}" for between in range(int(first), int(last))]
        ids += [f"{parent.upper()}.{number}" for number in sorted(numbers)] or [parent.upper()]
    return list(dict.fromkeys(ids))


@cache
def built_in_attack() -> Attack:
    table = resources.files("counterplay.knowledge").joinpath("data", BUILT_IN_TABLE)
    return msgspec.json.decode(table.read_bytes(), type=Attack)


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


def without_campaigns(attack: Attack) -> Attack:
    """The release as if no campaign had been recorded, so that they can serve as a test."""
    actors = {
        id_: msgspec.structs.replace(actor, campaigns=())
        for id_, actor in attack.actors.items()
        if actor.kind != "campaign"
    }
    return msgspec.structs.replace(attack, actors=actors)
