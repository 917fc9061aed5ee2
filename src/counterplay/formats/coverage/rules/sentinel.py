"""Microsoft Sentinel's rules: the YAML of its repository, and the ARM template that it exports."""

import re

from counterplay.formats.coverage.rules.entry import (
    Entry,
    Keys,
    blocks,
    ids_in,
    keys_of,
    text,
    texts,
    why_stopped,
    word,
)
from counterplay.formats.coverage.rules.platforms import placed

GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
STRING_OR_COMMENT = re.compile(
    r"""//.*|@"[^"\n]*"?|@'[^'\n]*'?|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
)
_OPTIONS = r"(?:\s++[\w.]++\s*+=\s*+\w++){0,5}+"
# A table begins a statement or a bracket, or follows `join` or `union`. ASIM's parsers stand for tables.
# Each starts with a letter or a mark, which a search finds far sooner than one pattern of them all.
TABLES = [
    re.compile(pattern)
    for pattern in (
        r"[;({]\s*+(?:let\s++\w++\s*+=\s*+)?(\w++)\s*+(?:\||\Z)",
        rf"join{_OPTIONS}[\s(]++(\w++)[\s)]++on\b",
        rf"union{_OPTIONS}\s++(\w++(?!\()(?:\s*+,\s*+\w++(?!\())*+)",
        r"(_(?<!\w_)(?:Im|ASim)_\w++)",
        r"(im(?<!\wim)[A-Z]\w++)",
        r"(ASim(?<!\wASim)[A-Z]\w++)",
    )
]


def entry(keys: Keys) -> Entry | None:
    kind = word(keys.get("kind"))
    if word(keys.get("type")).endswith("/alertrules"):
        rule = keys_of(keys.get("properties"))
        own = "".join(GUID.findall(word(keys.get("name")))[-1:])
        # The template's ID is that of the YAML file from which the rule was made.
        title, id_, is_hunt = text(rule.get("displayname")), word(rule.get("alertruletemplatename")), False
    elif "query" in keys and keys.keys() & {"relevanttechniques", "requireddataconnectors", "queryfrequency"}:
        rule, own, title, id_ = keys, "", text(keys.get("name")), word(keys.get("id"))
        is_hunt = kind.startswith("hunt") or not (kind or keys.get("queryfrequency"))
    else:
        return None
    query, connectors = text(rule.get("query")), blocks(rule.get("requireddataconnectors"))
    logs = texts([name for one in connectors for name in texts(one.get("datatypes"))]) or _tables(query)
    return Entry(
        format="Sentinel",
        title=title,
        id=id_ or own,
        techniques=ids_in(*(rule.get(key) for key in ("relevanttechniques", "techniques", "subtechniques"))),
        logs=logs,
        platforms=placed(
            logs, (text(one.get("connectorid")) for one in connectors), title=title, query=query
        ),
        # A deployed rule goes on running after Microsoft has marked its title.
        why_stopped=why_stopped(rule) or "deprecated" * (rule is keys and "[deprecated]" in word(title)),
        why_quiet="hunting queries" if is_hunt else "",
        names=texts(own),
        variant=own,
        is_export=rule is not keys,
    )


def _tables(query: str) -> tuple[str, ...]:
    code = STRING_OR_COMMENT.sub(lambda found: "" if found[0].startswith("//") else '""', query)
    own = set(re.findall(r"let\s++(\w++)\s*+=", code))
    names = [name for one in TABLES for found in one.findall(f";{code}") for name in found.split(",")]
    if "table(" in code:  # A function of the query's own then takes the table's name as text.
        calls = re.findall(r"""\b(\w++)\(\s*+["'](\w++)["']\s*+\)""", query)
        names += [name for function, name in calls if function in own or function == "table"]
    return tuple(name for name in texts(names) if name not in own)
