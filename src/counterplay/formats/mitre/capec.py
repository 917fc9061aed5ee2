"""MITRE's STIX 2.0 and 2.1 bundles of CAPEC, and the execution flows in them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, Problems, in_file, quoted
from counterplay.core.io.files import StrPath, convert, parse_json, read_text
from counterplay.formats.kinds import but_it_is, looks_like_json, looks_like_xml
from counterplay.formats.mitre.attack_stix import ID_SOURCES
from counterplay.formats.tables.cells import folded
from counterplay.knowledge.attack import technique_ids_in
from counterplay.knowledge.capec import PHASES, Capec, Pattern, Step, pattern_id
from counterplay.knowledge.releases import downloaded

WHERE_FROM = "Give stix-capec.json from MITRE's cti repository."

# The markup of an execution flow.
ATTRIBUTES = r"(?:\s[^<>]{0,200})?"
OPENING = re.compile(rf"<(h2|h3|li|th|td){ATTRIBUTES}>", re.IGNORECASE)
CLOSING = {tag: re.compile(f"</{tag}>", re.IGNORECASE) for tag in ("h2", "h3", "th", "td")} | {
    # A step's table stands after it, or inside it.
    "li": re.compile(rf"</li>|<table{ATTRIBUTES}>(?=\s*<(?:tbody|thead|tr)\b)", re.IGNORECASE)
}
FRAME = re.compile(rf"</?(?:div|ol|table|thead|tbody|tr){ATTRIBUTES}>|</li>", re.IGNORECASE)
FORMATTING = re.compile(rf"</?xhtml:\w{{1,20}}{ATTRIBUTES}/?>", re.IGNORECASE)
TITLE = re.compile(r"<b>(.*?)</b>", re.IGNORECASE | re.DOTALL)
SPELLING = {phase.casefold(): phase for phase in PHASES}


class _Reference(msgspec.Struct):
    source_name: str = ""
    external_id: str | int | None = None


class _Pattern(msgspec.Struct):
    """The properties that we read."""

    id: str
    name: str
    modified: str | None = None
    revoked: bool | None = None
    external_references: tuple[_Reference, ...] | None = None
    x_capec_version: str | float | None = None
    x_capec_status: str | None = None
    x_capec_execution_flow: str | None = None
    x_capec_consequences: dict[str, tuple[str, ...] | str] | None = None
    x_capec_prerequisites: tuple[str, ...] | str | None = None
    x_capec_child_of_refs: tuple[str, ...] | None = None
    x_capec_parent_of_refs: tuple[str, ...] | None = None

    def ids_in(self, *sources: str) -> list[str]:
        references = self.external_references or ()
        return [str(at.external_id) for at in references if folded(at.source_name) in sources]


@checked
def read_capec(path: StrPath | None = None) -> Capec:
    """Read MITRE's catalogue of attack patterns, CAPEC.

    Args:
        path: A STIX bundle, plain or gzipped. By default it is the one that `update_attack("capec")`
            downloaded.

    Returns:
        The patterns, for `net_from_capec` and `simulate_catalogue`.
    """
    if path is None and not downloaded("capec").exists():
        raise InputError(
            "CAPEC is not at hand. Download it once with `counterplay attack update capec`, "
            "or give your own copy of its STIX bundle (`capec=` when building nets)."
        )
    with in_file(path := path or downloaded("capec")):
        text = read_text(path)
        if not looks_like_json(text):
            kind = "XML" if looks_like_xml(text) else "not JSON"
            raise InputError(f"this is {kind}, and CAPEC is read from a STIX bundle. {WHERE_FROM}")
        return capec_from_bundle(parse_json(text))


def capec_from_bundle(document: Any) -> Capec:
    """Of several versions of one pattern, the latest counts."""
    sources = _patterns_in(document)
    latest: dict[int, _Pattern] = {}
    with Problems() as problems:
        for source in sorted(sources, key=lambda source: source.modified or ""):
            number = pattern_id(next(iter(source.ids_in("capec")), ""))
            if number is None:
                problems.add(source.id, 'it has no external reference with an ID such as "CAPEC-63".')
            elif number in latest and latest[number].modified == source.modified and latest[number] != source:
                problems.add(f"CAPEC-{number}", "it stands twice, differently, with one date. Keep one.")
            else:
                latest[number] = source
        numbers, patterns = {source.id: number for number, source in latest.items()}, {}
        for number in sorted(latest):
            with problems.at(f"CAPEC-{number}, execution flow"):
                patterns[number] = _pattern(number, latest[number], numbers)
    versions = sorted({str(source.x_capec_version) for source in latest.values() if source.x_capec_version})
    return Capec(" and ".join(versions), patterns)


def _patterns_in(document: Any) -> list[_Pattern]:
    objects = document.get("objects") if isinstance(document, dict) else None
    if not isinstance(objects, list):
        kind = "" if objects is not None else but_it_is(document)
        raise InputError(f"this is not a STIX bundle{kind}: it has no list of `objects`. {WHERE_FROM}")
    sources = []
    with Problems() as problems:
        for number, item in enumerate(objects):
            with problems.at(f"objects[{number}]"):
                if not isinstance(item, dict) or "type" not in item:
                    raise InputError("this is no STIX object: it has no `type`.")
                if folded(item["type"]) == "attack-pattern":
                    sources.append(convert(item, _Pattern))
    # ATT&CK's techniques are attack patterns too, and in older releases they cite CAPEC's IDs.
    patterns = [source for source in sources if not source.ids_in(*ID_SOURCES) or source.x_capec_version]
    if not any(source.ids_in("capec") for source in patterns):
        kind = (
            "is ATT&CK, which goes with `attack=`"
            if len(patterns) < len(sources)
            else "holds no CAPEC pattern"
        )
        raise InputError(f"this STIX bundle {kind}. {WHERE_FROM}")
    return patterns


def _pattern(number: int, source: _Pattern, numbers: dict[str, int]) -> Pattern:
    scopes: dict[str, dict[str, None]] = defaultdict(dict)
    for scope, impacts in (source.x_capec_consequences or {}).items():
        for impact in _texts(impacts):
            # A note in brackets follows some impacts. For "Other", it is all that there is to say.
            name = impact.partition("(")[0].strip()
            scopes[name if folded(name) not in ("", "other") else impact][scope.replace("_", " ")] = None
    related = (*(source.x_capec_child_of_refs or ()), *(source.x_capec_parent_of_refs or ()))
    return Pattern(
        id=number,
        name=source.name.strip(),
        steps=steps_of(source.x_capec_execution_flow or ""),
        consequences={impact: tuple(sorted(scopes[impact])) for impact in sorted(scopes)},
        prerequisites=_texts(source.x_capec_prerequisites),
        techniques=tuple(technique_ids_in(" ".join(source.ids_in("attack", *ID_SOURCES)))),
        relatives=tuple(sorted(numbers[key] for key in related if key in numbers)),
        is_deprecated=bool(source.revoked) or folded(source.x_capec_status) in ("deprecated", "obsolete"),
    )


def _texts(value: tuple[str, ...] | str | None) -> tuple[str, ...]:
    texts = (value,) if isinstance(value, str) else value or ()
    return tuple(" ".join(text.split()) for text in texts if text.strip())


def steps_of(flow: str) -> tuple[Step, ...]:
    """A flow looks like HTML, but its text is not escaped: "<script>" and "&#92;" stand for themselves.

    An HTML parser would swallow or change them, so only the tags that make the outline are read as tags.
    """
    steps: list[tuple[Step, list[str]]] = []
    phase = ""
    techniques: list[str] | None = None  # of the step last read
    for tag, content in _outline(flow):
        if tag == "h3":
            phase, techniques = _phase(_plain(content)), None
        elif tag == "li":
            if not phase:
                raise InputError(f"the step {quoted(_plain(content))} stands under no phase's <h3>.")
            techniques = []
            steps.append((_step(phase, content), techniques))
        elif tag == "td" and (technique := _plain(content)):
            if techniques is None:
                raise InputError(f"the technique {quoted(technique)} follows no step's <li>.")
            techniques.append(technique)
    return tuple(replace(step, techniques=tuple(found)) for step, found in steps)


def _outline(flow: str) -> Iterator[tuple[str, str]]:
    """Each heading, step and cell, with what it holds."""
    at = 0
    while True:
        opening = OPENING.search(flow, at)
        if stray := FRAME.sub("", flow[at : opening.start() if opening else None]).strip():
            raise InputError(f"{quoted(stray)} belongs to no phase, step or technique.")
        if not opening:
            return
        tag = opening[1].casefold()
        closing = CLOSING[tag].search(flow, opening.end())
        if not closing or OPENING.search(flow, opening.end(), closing.start()):
            raise InputError(f"the <{tag}> before {quoted(flow[opening.end() :], 40)} is never closed.")
        yield tag, flow[opening.end() : closing.start()]
        at = closing.end()


def _phase(heading: str) -> str:
    if heading.casefold() not in SPELLING:
        raise InputError(f"the phase {quoted(heading)} is none of {', '.join(PHASES)}.")
    return SPELLING[heading.casefold()]


def _step(phase: str, content: str) -> Step:
    content = content.strip()
    if content[:3].casefold() == "<p>":
        content = content[3 : -4 if content[-4:].casefold() == "</p>" else None].strip()
    if title := TITLE.match(content):
        return Step(phase, _plain(title[1]).rstrip(":. "), _plain(content[title.end() :]))
    return Step(phase, "", _plain(content))


def _plain(content: str) -> str:
    return " ".join(FORMATTING.sub(" ", content).split())
