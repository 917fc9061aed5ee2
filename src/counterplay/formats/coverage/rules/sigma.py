"""Sigma's rules, collections and correlations."""

import re
from collections.abc import Iterable, Iterator

from counterplay.formats.coverage.rules.entry import (
    Entry,
    Keys,
    choice,
    ids_in,
    is_on,
    keys_of,
    text,
    texts,
    why_stopped,
    word,
)
from counterplay.formats.coverage.rules.platforms import NOWHERE, placed

ALERTING, QUIET = ("low", "medium", "high", "critical"), ("informational", "info")


def entry(keys: Keys) -> Entry | None:
    if not (("detection" in keys or "correlation" in keys) and ("title" in keys or "logsource" in keys)):
        return None
    title, id_ = text(keys.get("title")), word(keys.get("id"))
    correlation, source = keys_of(keys.get("correlation")), keys_of(keys.get("logsource"))
    log = "/".join(filter(None, (word(source.get(key)) for key in ("product", "category", "service"))))
    tags = re.split(r"[\s,;]+", " ".join(texts(keys.get("tags"))).lower())
    stopped = why_stopped(keys) or ("" if keys.get("detection") or correlation else "with an empty detection")
    query = "" if source.get("product") else str(keys.get("detection"))
    # The specification has `generate` at the top level, and pySigma in the block.
    generate = [is_on(block, "generate") for block in (keys, correlation) if text(block.get("generate"))]
    return Entry(
        format="Sigma",
        title=title,
        id=id_,
        techniques=ids_in([tag for tag in tags if tag.startswith("attack.t")]),
        logs=(log,) if log else (),
        platforms=NOWHERE if correlation else placed([log], title=title, query=query),
        why_stopped=stopped,
        why_quiet="informational" if not stopped and choice(keys, "level", ALERTING, QUIET) else "",
        names=texts(word(keys.get("name"))),
        # People start a rule from a copy of another, and forget to change its ID.
        variant=word(title) if id_ else str([source, keys.get("detection"), correlation]).lower(),
        has_foreign_ids=bool(ids_in([tag for tag in tags if not tag.startswith("attack.")])),
        parts=_parts(correlation) if correlation else None,
        keeps_parts=bool(generate) and all(generate),
    )


def expanded(documents: Iterable[Keys]) -> Iterator[Keys]:
    """A collection's `global` document lends its keys to those after it."""
    shared: Keys = {}
    last: Keys = {}
    for keys in documents:
        match word(keys.pop("action", "")):
            case "global":
                shared = keys
            case "reset":
                shared = {}
            case "correlation":  # The specification's draft had no block for it.
                yield {"title": keys.get("name"), "correlation": keys} | keys
            case action:
                base = last if action == "repeat" else shared
                last = base | keys
                if "logsource" in base:
                    last["logsource"] = keys_of(base["logsource"]) | keys_of(keys.get("logsource"))
                yield last


def _parts(correlation: Keys) -> dict[str, bool]:
    """A condition such as "a and not (b or c)" may name rules that the list does not."""
    named: dict[str, bool] = {}
    groups, is_wanted = [True], True
    for token in re.findall(r"[()]|[^\s()]+", word(correlation.get("condition"))):
        if token == "not":
            is_wanted = not is_wanted
            continue
        if token == "(":
            groups.append(is_wanted)
        elif token == ")":
            groups = groups[:-1] or groups
        elif token not in ("and", "or"):
            named[token] = is_wanted or named.get(token, False)
        is_wanted = groups[-1]
    return dict.fromkeys(map(word, texts(correlation.get("rules"))), not named) | named
