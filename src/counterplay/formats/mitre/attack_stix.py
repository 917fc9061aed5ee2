"""MITRE's STIX 2.0 and 2.1 bundles of ATT&CK: any domain, any release."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, listed
from counterplay.core.io.files import StrPath, convert, parse_json, read_text
from counterplay.knowledge.attack import (
    DOMAINS,
    Actor,
    ActorKind,
    Attack,
    Channel,
    Tactic,
    Technique,
    built_in_attack,
)
from counterplay.knowledge.releases import default_attack, downloaded_attack

ID_SOURCES = ("mitre-attack", "mitre-ics-attack", "mitre-mobile-attack")
ACTOR_KINDS: dict[str, ActorKind] = {
    "intrusion-set": "group",
    "campaign": "campaign",
    "malware": "software",
    "tool": "software",
}


class _Reference(msgspec.Struct):
    source_name: str = ""
    external_id: str = ""


class _Phase(msgspec.Struct):
    phase_name: str


class _LogSource(msgspec.Struct):
    name: str = ""
    channel: str | None = None
    x_mitre_data_component_ref: str | None = None


class _Object(msgspec.Struct):
    """The properties that we read, across all object types."""

    type: str
    id: str
    name: str | None = None
    modified: str | None = None
    revoked: bool | None = None
    x_mitre_deprecated: bool | None = None
    external_references: tuple[_Reference, ...] = ()
    kill_chain_phases: tuple[_Phase, ...] = ()
    aliases: tuple[str, ...] | None = None
    x_mitre_aliases: tuple[str, ...] | None = None
    x_mitre_platforms: tuple[str, ...] | None = None
    x_mitre_data_sources: tuple[str, ...] | None = None
    x_mitre_analytic_refs: tuple[str, ...] = ()
    x_mitre_log_source_references: tuple[_LogSource, ...] = ()
    x_mitre_shortname: str = ""
    x_mitre_version: str | None = None
    tactic_refs: tuple[str, ...] = ()
    relationship_type: str = ""
    source_ref: str = ""
    target_ref: str = ""

    @property
    def attack_id(self) -> str:
        return next(
            (ref.external_id for ref in self.external_references if ref.source_name in ID_SOURCES), ""
        )

    @property
    def live(self) -> bool:
        return not (self.revoked or self.x_mitre_deprecated)


class _Bundle(msgspec.Struct):
    objects: list[_Object]


@checked
def read_attack(path: StrPath | None = None) -> Attack:
    """Read a release of ATT&CK.

    Args:
        path: A STIX bundle, plain or gzipped; "built-in"; or the name of a downloaded domain. By default, the
            downloaded Enterprise release, or else the built-in one.
    """
    name = "enterprise" if path is None else "" if Path(path).is_file() else str(path)
    if name == "built-in":
        return built_in_attack()
    if name in DOMAINS or path is None:
        return default_attack() if name == "enterprise" else downloaded_attack(name)
    with in_file(path):
        return attack_from_bundle(parse_json(read_text(path)))


def attack_from_bundle(bundle: Any) -> Attack:
    if not isinstance(bundle, dict) or "objects" not in bundle:
        raise InputError(
            "this is not a STIX bundle: it has no `objects`. Pass MITRE's enterprise-attack.json."
        )
    # A bundle may hold several versions of one object; the newest comes last and wins.
    by_age = sorted(convert(bundle, _Bundle).objects, key=lambda item: item.modified or "")
    objects = {item.id: item for item in by_age}
    live = {id_: item for id_, item in objects.items() if item.live}
    matrix = _matrix(live.values())
    tactics = tuple(
        Tactic(live[ref].attack_id, live[ref].x_mitre_shortname, live[ref].name or "")
        for ref in matrix.tactic_refs
        if ref in live
    )
    links = _Links(objects)
    named = sorted((item for item in live.values() if item.attack_id), key=lambda item: item.attack_id)
    techniques = {
        item.attack_id: _technique(item, links.sources["detects", item.id], live)
        for item in named
        if item.type == "attack-pattern"
    }
    if not tactics or not techniques:
        raise InputError("the bundle's matrix has no tactics or no techniques. Pass MITRE's whole bundle.")
    retired = {item.attack_id for item in objects.values() if item.type == "attack-pattern" and not item.live}
    return Attack(
        domain=matrix.attack_id or "unnamed",
        release=next((item.x_mitre_version for item in by_age if item.type == "x-mitre-collection"), None),
        tactics=tactics,
        techniques=techniques,
        actors={item.attack_id: _actor(item, links) for item in named if item.type in ACTOR_KINDS},
        revoked=dict(sorted(links.revoked.items())),
        deprecated=tuple(sorted(retired - links.revoked.keys() - techniques.keys() - {""})),
    )


class _Links:
    """Live relationships between live objects, indexed from both ends; and revocations."""

    def __init__(self, objects: dict[str, _Object]) -> None:
        self.targets: dict[tuple[str, str], list[_Object]] = defaultdict(list)
        self.sources: dict[tuple[str, str], list[_Object]] = defaultdict(list)
        self.revoked: dict[str, str] = {}
        for link in objects.values():
            source, target = objects.get(link.source_ref), objects.get(link.target_ref)
            if not (link.live and source and target and source.attack_id and target.attack_id):
                continue
            if source.live and target.live:
                self.targets[link.relationship_type, source.id].append(target)
                self.sources[link.relationship_type, target.id].append(source)
            elif link.relationship_type == "revoked-by" and not source.live:
                self.revoked[source.attack_id] = target.attack_id
        self.revoked = {old: new for old, new in self.revoked.items() if old != new}


def _matrix(live: Iterable[_Object]) -> _Object:
    matrices = [item for item in live if item.type == "x-mitre-matrix"]
    if not matrices:
        raise InputError(
            "this STIX bundle is not ATT&CK: it has no matrix. Pass MITRE's enterprise-attack.json."
        )
    if len(domains := {matrix.attack_id for matrix in matrices}) > 1:
        raise InputError(f"the bundle mixes domains ({listed(sorted(domains))}). Pass one domain's bundle.")
    # Older Mobile releases have a second, small matrix for effects off the device.
    return max(matrices, key=lambda matrix: len(matrix.tactic_refs))


def _ids(items: Iterable[_Object], stix_type: str) -> tuple[str, ...]:
    return tuple(sorted({item.attack_id for item in items if item.type == stix_type}))


def _platforms(item: _Object) -> set[str]:
    return set(item.x_mitre_platforms or ()) - {"None"}


def _technique(item: _Object, detectors: list[_Object], live: dict[str, _Object]) -> Technique:
    log_sources: dict[str, set[str]] = defaultdict(set)
    channels = set()
    for analytic in (live[ref] for each in detectors for ref in each.x_mitre_analytic_refs if ref in live):
        for source in analytic.x_mitre_log_source_references:
            log_sources[source.name.strip()] |= _platforms(analytic)
            channels.add(_channel(source, analytic, live))
    # Before v18, a technique names its data sources itself.
    named = log_sources or {name: set() for name in item.x_mitre_data_sources or ()}
    return Technique(
        id=item.attack_id,
        name=item.name or "",
        tactics=tuple(sorted({phase.phase_name for phase in item.kill_chain_phases})),
        platforms=tuple(sorted(_platforms(item))),
        strategies=_ids(detectors, "x-mitre-detection-strategy"),
        log_sources={name: tuple(sorted(named[name])) for name in sorted(named) if name},
        channels=tuple(sorted(channel for channel in channels if channel.log)),
    )


def _channel(source: _LogSource, analytic: _Object, live: dict[str, _Object]) -> Channel:
    events, component = (
        " ".join((source.channel or "").split()),
        live.get(source.x_mitre_data_component_ref or ""),
    )
    return Channel(
        source.name.strip(),
        "" if events in ("None", "N/A") else events,
        (component and component.name) or "",
        tuple(sorted(_platforms(analytic))),
    )


def _actor(item: _Object, links: _Links) -> Actor:
    return Actor(
        id=item.attack_id,
        name=item.name or "",
        kind=ACTOR_KINDS[item.type],
        aliases=tuple(sorted({*(item.aliases or ()), *(item.x_mitre_aliases or ())} - {item.name})),
        uses=_ids(links.targets["uses", item.id], "attack-pattern"),
        campaigns=_ids(links.sources["attributed-to", item.id], "campaign"),
    )
