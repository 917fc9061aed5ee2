"""The execution flow of a CAPEC pattern.

It looks like HTML, but its text is not escaped: "<script>", "&amt=" and "&#92;" all stand for themselves, and
an HTML parser would swallow or change them. So only the tags that make the outline are read as tags.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from counterplay.core.errors import InputError, quoted
from counterplay.knowledge.capec import PHASES, Step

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


def steps_of(flow: str) -> tuple[Step, ...]:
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
