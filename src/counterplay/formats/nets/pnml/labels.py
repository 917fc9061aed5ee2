"""The labels of a PNML element, however its producer spells them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

from counterplay.core.errors import InputError, listed, quoted
from counterplay.core.io.files import parse_json
from counterplay.core.io.markup import tag_of
from counterplay.core.text import name_key
from counterplay.formats.tables import cells

TOOL, TOOL_VERSION = "Counterplay", "1"

# These say how a net looks, or what its producer showed, and not what it does.
LAYOUT = {"graphics", "orientation", "arcpath", "labels", "stategroup", "angle", "displayname"}
LAYOUT_ATTRIBUTE = re.compile(r"(position|nameoffset|markingoffset)[xy]")
COLOURS = "coloured tokens cannot be represented. Unfold the net to a place/transition net first."
REFUSED = {
    **dict.fromkeys(("hlinitialmarking", "hlinscription", "declaration"), COLOURS),
    **dict.fromkeys(("condition", "guard"), "guards cannot be represented. Write it with arcs."),
    **dict.fromkeys(("delay", "interval"), "delays other than exponential ones cannot be represented."),
    **dict.fromkeys(("module", "instance"), "modules cannot be represented. Flatten the net first."),
}
PROSE = {"name", "description", "comment", "documentation"}
# Words by which a tool changes how a net behaves, as the name of a label or as a type.
BEHAVIOUR = re.compile(
    r"(is)?(inhibit(or|ion|ory|ing)?|reset|read(only)?|test|flush|clear|transport|transfer|bi(directional|flow)"
    r"|double|both|equal|immediate|deterministic|delay|duration|eft|lft|guard|marking)(arcs?|edge|transition)?"
)
TYPE = re.compile(r".*(type|kind)")
TOKEN_CLASS = re.compile(r"([^\W\d][^,]*),(.*)", re.DOTALL)


def kind_of(element: Element) -> str:
    return tag_of(element).casefold()


def text_of(label: Element) -> str:
    """From <text>, as in the standard, from PIPE's <value>, or from the label itself."""
    inner = ["".join(child.itertext()) for child in label if kind_of(child) in ("text", "value")]
    texts = {text.strip() for text in (*inner, label.get("value"), label.text) if text} - {""}
    if len(texts) > 1:
        raise InputError(f"<{tag_of(label)}> holds {listed(map(quoted, sorted(texts)))}. Keep one value.")
    return texts.pop() if texts else ""


def _plain_text(label: Element) -> str:
    """A value that is built of other elements, as SNAKES writes an inhibitor, must not pass for none."""
    text = text_of(label)
    if kind_of(label) in PROSE:
        return text
    inner = [at for child in label for at in (child if kind_of(child) in ("text", "value") else [child])]
    odd = [f"<{tag_of(at)}>" for at in inner if kind_of(at) not in ("graphics", "toolspecific")]
    odd += [f"the attribute {quoted(key)}" for key in label.attrib if not text and key not in ("value", "id")]
    if odd:
        raise InputError(
            f"<{tag_of(label)}> holds {odd[0]}, which cannot be read. Write a plain value in <text>, "
            'and an inhibitor arc with <type value="inhibitor"/>.'
        )
    return text


def _settings(element: Element) -> Iterator[tuple[str, str]]:
    """Each name and value in it, whether written as an element, an attribute or a named property."""
    if kind_of(element) in PROSE or kind_of(element) in LAYOUT:
        return
    value = element.get("value") or next(filter(None, map(str.strip, element.itertext())), "")
    yield element.get("key") or element.get("name") or "", value
    yield kind_of(element), value
    yield from element.items()
    for child in element:
        yield from _settings(child)


def _refuse_behaviour(settings: Iterable[tuple[str, str]]) -> None:
    for name, value in settings:
        key, word = name_key(name), name_key(value)
        is_set = BEHAVIOUR.fullmatch(key) and cells.folded(value) not in ("false", "no", "0", "0.0")
        if is_set or (BEHAVIOUR.fullmatch(word) and (TYPE.fullmatch(key) or key == "toolspecific")):
            raise InputError(
                f"it has {quoted(f'{name} {value}'.strip())}, which changes how the net behaves and "
                'cannot be read. Remove it, or use PIPE\'s labels, such as <type value="inhibitor"/>.'
            )


class Labels:
    """An element's attributes and children alike. It remembers which of them nobody asked for."""

    def __init__(self, element: Element) -> None:
        self._attributes = {key.casefold(): value.strip() for key, value in element.items()}
        self._children: dict[str, list[Element]] = defaultdict(list)
        self._tools: dict[str, list[Element]] = defaultdict(list)
        self._asked = set(LAYOUT)
        for child in element:
            if kind_of(child) == "toolspecific":
                self._tools[child.get("tool", "").strip().casefold()].append(child)
            else:
                self._children[kind_of(child)].append(child)

    def children(self, name: str) -> list[Element]:
        self._asked.add(name)
        return self._children.get(name, [])

    def texts(self, *names: str) -> list[str]:
        """The distinct values that are not empty."""
        found = [_plain_text(child) for name in names for child in self.children(name)]
        found += [self._attributes.get(name, "") for name in names]
        return [text for text in dict.fromkeys(found) if text]

    def text(self, *names: str) -> str:
        """The one value of a label that has several spellings; empty if there is none."""
        first, *others = self.texts(*names) or [""]
        if others:
            raise InputError(f"{names[0]} is both {quoted(first)} and {quoted(others[0])}. Keep one.")
        return first

    def is_true(self, name: str) -> bool:
        return cells.yes_or_no(name, self.text(name) or "no")

    def tool(self, name: str) -> list[Element]:
        """Its <toolspecific> blocks."""
        return self._tools.pop(name.casefold(), [])

    def ours(self, *keys: str) -> dict[str, Any] | None:
        """The fields that Counterplay saved beside the standard's."""
        blocks = self.tool(TOOL)
        if not blocks:
            return None
        if (version := blocks[0].get("version", "").strip()) != TOOL_VERSION:
            raise InputError(f"the {TOOL} block has version {quoted(version)}. Upgrade Counterplay.")
        fields = parse_json(text_of(blocks[0]))
        if len(blocks) > 1 or not isinstance(fields, dict) or not fields.keys() <= set(keys):
            raise InputError(f"there must be one {TOOL} block: a JSON object with keys among {listed(keys)}.")
        return fields

    def unread(self) -> set[str]:
        """What nobody asked for. Raises where that is known to change how the net behaves."""
        names = {*self._attributes, *self._children} - self._asked
        for name in sorted(names & REFUSED.keys()):
            raise InputError(f"it has <{name}>, and {REFUSED[name]}")
        _refuse_behaviour(item for item in self._attributes.items() if item[0] in names)
        blocks = [*(self._children.get(name, []) for name in sorted(names)), *self._tools.values()]
        _refuse_behaviour(item for block in blocks for element in block for item in _settings(element))
        # Attributes of another namespace, such as xsi:schemaLocation, are about the XML.
        passed = {name for name in names if not (LAYOUT_ATTRIBUTE.fullmatch(name) or name.startswith("{"))}
        return {f"<{name}>" for name in passed} | {
            f"data for the tool {quoted(name)}" for name in self._tools
        }


def number(name: str, text: str) -> float:
    if "#(" in text or "cap(" in text:
        raise InputError(f"{name} {quoted(text)} depends on the marking, which cannot be represented.")
    return cells.number(name, text)


def whole_number(name: str, text: str) -> int:
    value = number(name, text)
    if not value.is_integer():
        raise InputError(f"{name} is {quoted(text)}; it must be a whole number.")
    return int(value)


class TokenCounts:
    """Reads "2" and PIPE's "Default,2", and sees to it that all tokens are of one class."""

    def __init__(self, declared: Iterable[str]) -> None:
        self._classes: dict[str, str] = {}
        self._admit(declared)

    def count(self, name: str, text: str, default: int) -> int:
        if found := TOKEN_CLASS.fullmatch(text):
            if found[2].count(",") > 1:
                raise InputError(f"{name} is {quoted(text)}, and {COLOURS}")
            self._admit([found[1].strip()])
            text = found[2]
        return whole_number(name, text) if text else default

    def _admit(self, names: Iterable[str]) -> None:
        classes = self._classes | {name.casefold(): name for name in names}
        if len(classes) > 1:
            found = listed(map(quoted, classes.values()))
            raise InputError(f"the net has the token classes {found}, and {COLOURS}")
        self._classes = classes
