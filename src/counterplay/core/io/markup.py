"""XML and YAML within limits. Neither runs anything, or reads anything beside the text."""

import io
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

import yaml
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse as guarded_iterparse

from counterplay.core.errors import InputError, quoted
from counterplay.core.io.files import MAX_DEPTH

MAX_ALIASED_VALUES = 1_000_000
YAML_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_OPENS, _CLOSES = (
    {yaml.MappingStartEvent, yaml.SequenceStartEvent},
    {yaml.MappingEndEvent, yaml.SequenceEndEvent},
)


def parse_xml(text: str) -> Element:
    depth = 0
    try:
        # Entities are declared before the root, so only that far needs the slow, guarded parser.
        next(guarded_iterparse(io.StringIO(text := text.lstrip()), ("start",)))
        events: Any = iterparse(io.StringIO(text), ("start", "end"))
        for event, _ in events:
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise InputError(f"the XML is nested more than the limit of {MAX_DEPTH} levels deep.")
    except ParseError as error:
        raise InputError(f"this is not well-formed XML, or it is truncated ({error}).") from None
    except DefusedXmlException:
        raise InputError("the XML declares entities, which are refused. Remove its DOCTYPE.") from None
    root: Element = events.root
    return root


def tag_of(element: Element) -> str:
    """Without its namespace."""
    return element.tag.rpartition("}")[2]


def parse_yaml(text: str) -> list[Any]:
    """Each document, with every scalar as text or None.

    PyYAML's own loaders crash the process on deep nesting, keep only the last of two equal keys, and let
    aliases multiply without limit, so the documents are put together here from its parser's events.
    """
    try:
        return _documents(yaml.CBaseLoader(text))
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise InputError(f"{place}this is not valid YAML, or it is truncated ({cause}).") from None


def _documents(parser: Any) -> list[Any]:
    items: list[Any] = []
    around: list[tuple[list[Any], Any, int]] = []  # the enclosing items, their opening event, values so far
    anchors: dict[str, tuple[Any, int]] = {}  # each value, and how many it holds
    written = aliased = 0
    while event := parser.get_event():
        kind, written = type(event), written + 1
        if kind is yaml.ScalarEvent:
            items.append(None if event.value in YAML_NULLS and not event.style else event.value)
            if event.anchor:
                anchors[event.anchor] = items[-1], 1
        elif kind in _OPENS:
            around.append((items, event, written + aliased))
            items = []
            if len(around) > MAX_DEPTH:
                raise _at(event, f"the YAML is nested more than the limit of {MAX_DEPTH} levels deep.")
        elif kind in _CLOSES:
            inner, (items, opening, before) = items, around.pop()
            items.append(_mapping(inner, opening) if kind is yaml.MappingEndEvent else inner)
            if opening.anchor:
                anchors[opening.anchor] = items[-1], written + aliased - before
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise _at(event, f"the alias {quoted(event.anchor)} names nothing that ends before it.")
            value, size = anchors[event.anchor]
            items.append(value)
            if (aliased := aliased + size) > MAX_ALIASED_VALUES:
                raise _at(event, f"aliases stand for more than the limit of {MAX_ALIASED_VALUES:,} values.")
    return [document for document in items if document is not None]


def _mapping(items: list[Any], opening: Any) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(map(str, items[::2]), items[1::2], strict=True):
        if mapping.setdefault(key, value) != value:
            raise _at(opening, f"the key {quoted(key)} stands twice in this block, differently. Keep one.")
    merged = mapping.pop("<<", [])
    for base in merged if isinstance(merged, list) else [merged]:
        if not isinstance(base, dict):
            raise _at(opening, "`<<` must name a block of keys.")
        mapping = base | mapping
    return mapping


def _at(event: Any, cause: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {cause}")
