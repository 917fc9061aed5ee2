"""Attack Flow: STIX bundles, and the Attack Flow Builder's own `.afb` files."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, listed, quoted
from counterplay.core.io.archives import one_or_more
from counterplay.core.io.files import StrPath, convert, opening, parse_json, read_text
from counterplay.core.text import counted, name_key
from counterplay.formats.kinds import but_it_is
from counterplay.graphs.results import GraphNode, Incident
from counterplay.knowledge.attack import Attack, technique_ids_in
from counterplay.knowledge.releases import default_attack
from counterplay.knowledge.remap import live_ids

SUFFIXES = (".afb", ".json", ".afb.gz", ".json.gz")
MOST_BLOCKS = 2000  # in one file; the largest published flow has about 120
STIX_BLOCKS = ("attack-action", "attack-condition", "attack-operator")
BUILDER_BLOCKS = ("action", "condition", "AND_operator", "OR_operator")
NO_ORDER = ("derived-from", "duplicate-of")  # STIX's relationships between versions of one thing


class NotAFlow(InputError):
    pass


class _Object(msgspec.Struct):
    """The properties that we read, across both formats. In the Builder's, `id` is the kind of object."""

    id: str
    type: str = ""
    name: str | None = None
    scope: str | None = None
    technique_id: str | None = None
    tactic_id: str | None = None
    start_refs: list[str] | None = None
    effect_refs: list[str] | None = None
    on_true_refs: list[str] | None = None
    on_false_refs: list[str] | None = None
    relationship_type: str | None = None
    source_ref: str | None = None
    target_ref: str | None = None
    instance: str = ""
    properties: Any = None
    anchors: dict[str, str] = {}
    latches: list[str] = []
    source: Any = None
    target: Any = None


class _Block(NamedTuple):
    is_action: bool
    technique: str
    tactic: str
    effects: list[str]

    @property
    def ids(self) -> list[str]:
        return technique_ids_in(re.sub(r"^\s*(?=\d{4})", "T", self.technique))


class _Flow(NamedTuple):
    name: str | None
    scope: str | None
    blocks: dict[str, _Block]


class FlowActions(NamedTuple):
    """A flow without its order."""

    name: str | None
    scope: str  # as `name_key` gives it
    actions: list[list[str]]  # the technique IDs of each, as written


def flow_actions(document: Any) -> list[FlowActions]:
    return [
        FlowActions(
            flow.name, name_key(flow.scope or ""), [at.ids for at in flow.blocks.values() if at.is_action]
        )
        for flow in _flows(document)
    ]


@checked
def read_flows(paths: StrPath | Iterable[StrPath], attack: Attack | None = None) -> list[Incident]:
    """Read real incidents from Attack Flow files.

    Args:
        paths: One or more STIX bundles or `.afb` files, or folders that hold them directly.
        attack: The release of ATT&CK to use; by default the one that `read_attack()` gives.

    Returns:
        An incident for each flow. One that gives no steps has a note that says why.
    """
    attack, incidents, done = attack or default_attack(), list[tuple[str, Incident]](), set[Path]()
    for given in one_or_more(paths):
        with in_file(given):
            for file in _files_in(given) if given.is_dir() else [given]:
                if file.resolve() not in done:
                    done.add(file.resolve())
                    incidents += [(file.name, at) for at in _read(file, attack, is_optional=given.is_dir())]
    if not any(incident.edges for _, incident in incidents):
        raise InputError(
            f"no flow has a step between two techniques of {attack.title}.",
            *(note for _, incident in incidents for note in incident.notes),
        )
    return _without_repeats(incidents)


def _without_repeats(incidents: list[tuple[str, Incident]]) -> list[Incident]:
    """One flow may be there in two formats. It must not be tested on itself."""
    firsts: dict[object, Incident] = {}
    kept = []
    for file, item in incidents:
        first = firsts.setdefault(frozenset((item.nodes[a], item.nodes[b]) for a, b in item.edges), item)
        note = f"{file}: passed over a flow, as it has the same steps as {first.name}, read before."
        kept.append(item if first is item or not item.edges else Incident((), (), file, (note,)))
    return kept


def _files_in(folder: Path) -> list[Path]:
    with opening():
        files = sorted(
            at for at in folder.iterdir() if at.name.lower().endswith(SUFFIXES) and at.name[0] != "."
        )
    if not files:
        raise InputError("the folder holds no .afb or .json file.")
    return files


def _read(file: Path, attack: Attack, is_optional: bool) -> list[Incident]:
    with in_file(file):
        try:
            return [_incident(flow, file.name, attack) for flow in _flows(parse_json(read_text(file)))]
        except NotAFlow:
            if not is_optional:
                raise
            return [Incident((), (), file.name, (f"{file.name}: passed over, as it is no Attack Flow.",))]


def _flows(document: Any) -> list[_Flow]:
    if not isinstance(document, dict) or not isinstance(document.get("objects"), list):
        raise NotAFlow(
            f"this is not an Attack Flow{but_it_is(document)}. Give a STIX bundle or an .afb file."
        )
    # The old Builder wrote its version, and at first its whole schema. A STIX bundle has neither.
    has_version = "version" in document and not document.keys() & {"schema", "type"}
    if has_version or isinstance(document.get("schema"), dict):
        raise InputError(
            "this is an old Builder's file. Open it in the current Attack Flow Builder, and save it."
        )
    objects = convert(document["objects"], list[_Object])
    if sum(item.type in STIX_BLOCKS or item.id in BUILDER_BLOCKS for item in objects) > MOST_BLOCKS:
        raise InputError(
            f"the file has more than the limit of {MOST_BLOCKS:,} actions, conditions and operators."
        )
    return [_from_builder(objects)] if "schema" in document else _from_stix(objects)


def _from_stix(objects: list[_Object]) -> list[_Flow]:
    blocks = {
        item.id: _Block(
            item.type == "attack-action",
            item.technique_id or "",
            item.tactic_id or "",
            [*(item.effect_refs or ()), *(item.on_true_refs or ()), *(item.on_false_refs or ())],
        )
        for item in objects
        if item.type in STIX_BLOCKS
    }
    # The Builder writes a condition's link as a relationship, and not in on_true_refs.
    links = [
        (item.source_ref, item.target_ref)
        for item in objects
        if item.type == "relationship" and item.source_ref in blocks and item.target_ref
        if item.relationship_type not in NO_ORDER
    ]
    for source, target in links:
        if target.partition("--")[0] in STIX_BLOCKS or target in blocks:
            blocks[source].effects.append(target)
    flows = [item for item in objects if item.type == "attack-flow"]
    if not flows:
        raise NotAFlow("this STIX bundle holds no attack-flow object. Give an Attack Flow's bundle.")
    named = {ref for block in blocks.values() for ref in block.effects}.union(
        *(at.start_refs or () for at in flows)
    )
    if lost := sorted(named - {item.id for item in objects}):
        raise InputError(f"the flow leads to {listed(map(quoted, lost), 3)}, which the bundle lacks.")
    if len(flows) == 1:
        return [_Flow(flows[0].name, flows[0].scope, blocks)]
    reached = [{at: blocks[at] for at in _reached(blocks, flow.start_refs or (), ())} for flow in flows]
    if stray := sorted(at for at in blocks.keys() - set().union(*reached) if blocks[at].is_action):
        raise InputError(f"the bundle has several flows, and none leads to {listed(map(quoted, stray), 3)}.")
    return [_Flow(flow.name, flow.scope, own) for flow, own in zip(flows, reached, strict=True)]


def _from_builder(objects: list[_Object]) -> _Flow:
    """A line joins two latches, a latch sits on an anchor, and an anchor belongs to a block."""
    owner = {anchor: item.instance for item in objects for anchor in item.anchors.values()}
    on_block = {latch: owner.get(item.instance, "") for item in objects for latch in item.latches}
    effects = defaultdict(list)
    for line in objects:
        if isinstance(line.source, str) and isinstance(line.target, str):
            effects[on_block.get(line.source)].append(on_block.get(line.target, ""))
    blocks, about = {}, dict[str, Any]()
    for item in objects:
        if item.id == "flow":
            about = _pairs(item.properties)
        elif item.id in BUILDER_BLOCKS:
            own = _pairs(item.properties)
            ttp = _pairs(own.get("ttp"))
            technique = ttp.get("subtechnique") or own.get("technique_id") or ttp.get("technique") or ""
            tactic = own.get("tactic_id") or ttp.get("tactic") or ""
            blocks[item.instance] = _Block(
                item.id == "action", str(technique), str(tactic), effects[item.instance]
            )
    return _Flow(str(about.get("name") or ""), str(about.get("scope")), blocks)


def _pairs(properties: object) -> dict[str, Any]:
    return dict(convert(properties or [], list[tuple[str, Any]]))


def _reached(blocks: dict[str, _Block], starts: Iterable[str], stops: Container[str]) -> Iterator[str]:
    """Depth first, and not past `stops`. Assets and other things that are no step lead nowhere."""
    waiting, seen = list(starts)[::-1], set()
    while waiting:
        if (at := waiting.pop()) in blocks and at not in seen:
            seen.add(at)
            yield at
            if at not in stops:
                waiting += blocks[at].effects[::-1]


def _incident(flow: _Flow, file: str, attack: Attack) -> Incident:
    name = flow.name or file
    if name_key(flow.scope or "") == "attacktree":
        return Incident((), (), file, (f"{file}: passed over, as an attack tree is no order of events.",))
    nodes, unknown, guessed, bare = dict[str, GraphNode](), list[str](), 0, 0
    for key, block in flow.blocks.items():
        ids = block.ids
        live = next((at for id_ in ids for at in live_ids(attack, id_)), None)
        tactics = [at for at in attack.tactics if live and at.key in attack.techniques[live].tactics]
        if live and tactics:
            stated = [
                at for at in tactics if name_key(block.tactic) in map(name_key, (at.id, at.key, at.name))
            ]
            nodes[key] = GraphNode(live, (stated or tactics)[0].key)
            guessed += not stated and (len(tactics) > 1 or bool(block.tactic))
        elif ids:
            unknown += ids
        else:
            bare += block.is_action
    place = {key: at for at, key in enumerate(nodes)}
    edges = tuple(
        (place[key], place[onward])
        for key in nodes
        for onward in _reached(flow.blocks, flow.blocks[key].effects, nodes)
        if onward in nodes and onward != key
    )
    remarks = [
        (bare, f"stepped over {counted(bare, 'action')} with no technique ID"),
        (unknown, f"stepped over {listed(dict.fromkeys(unknown), 5)}, which {attack.title} lacks"),
        (guessed, f"took the technique's first tactic for {counted(guessed, 'action')} with none that fits"),
        (not edges, "found no step between two techniques"),
    ]
    said = "; ".join(text for applies, text in remarks if applies)
    return Incident(tuple(nodes.values()), edges, name, (f"{file}: {said}.",) if said else ())
