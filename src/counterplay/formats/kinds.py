"""Telling formats apart by their content, and naming a file of the wrong kind."""

import re

JSON_KINDS = {
    "techniques": "a Navigator layer",
    "objects": "a STIX bundle",
    "places": "a Petri net",
    "nodes": "a network",
    "$defs": "a JSON Schema",
    "$schema": "a JSON Schema",
    "meta": "a BloodHound file",
}


def looks_like_json(text: str) -> bool:
    """True behind a comment or a code fence too, so that the JSON parser is the one to name that fault."""
    return bool(re.match(r'(?:\s*+(?://|#|```).*+){0,9}\s*+(\{|\[\s*+([\]{"\d]|\[\s*+[\[\]{"\d]|\Z))', text))


def looks_like_xml(text: str) -> bool:
    return bool(re.match(r"\s*<[?!A-Za-z]", text))


def but_it_is(document: object) -> str:
    """The end of "this is not X", where the JSON's real kind can be told."""
    if not isinstance(document, dict):
        return ""
    return next((f" but {kind}" for key, kind in JSON_KINDS.items() if key in document), "")
