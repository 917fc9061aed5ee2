"""What one Sigma rule says of itself: its techniques, whether it runs, and what it correlates."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from counterplay.core.errors import InputError, quoted
from counterplay.formats.tables import cells
from counterplay.knowledge.attack import technique_ids_in

# The specification's words first, and then those that teams use in their own rules.
RUNNING = ("stable", "test", "experimental", "testing", "production", "active", "enabled", "live", "deployed")
STOPPED = ("deprecated", "unsupported", "disabled", "inactive", "retired", "draft", "planned")
ALERTING, QUIET = ("low", "medium", "high", "critical"), ("informational", "info")


class Rule(NamedTuple):
    file: str
    identity: tuple[str, ...]
    names: tuple[str, ...]  # by which a correlation can refer to it
    techniques: tuple[str, ...]
    has_foreign_ids: bool  # in tags outside ATT&CK's namespace
    why_stopped: str  # empty for a rule that runs
    is_quiet: bool  # It runs, and so can feed a correlation, but raises no alert.
    parts: dict[str, bool] | None  # of a correlation: each, and whether it must match rather than be absent
    keeps_parts: bool  # whether those still alert on their own


def rules_in(file: str, documents: list[Any]) -> list[Rule]:
    return [
        _rule(file, keys)
        for keys in _expanded(documents)
        if keys.keys() & {"detection", "correlation"} and keys.keys() & {"title", "logsource"}
    ]


def _expanded(documents: list[Any]) -> Iterator[dict[str, Any]]:
    """A collection's `global` document lends its keys to those after it."""
    shared: dict[str, Any] = {}
    last: dict[str, Any] = {}
    for document in (item for entry in documents for item in (entry if isinstance(entry, list) else [entry])):
        keys = _keys(document)
        match _word(keys.pop("action", "")):
            case "global":
                shared = keys
            case "reset":
                shared = {}
            case "correlation":  # The specification's draft had no block for it.
                yield {"title": keys.get("name"), "correlation": keys} | keys
            case action:
                last = (last if action == "repeat" else shared) | keys
                yield last


def _rule(file: str, keys: dict[str, Any]) -> Rule:
    correlation = _keys(keys.get("correlation"))
    tags = [tag for text in _texts(keys.get("tags")) for tag in re.split(r"[\s,;]+", _word(text))]
    ours = [tag for tag in tags if re.match(r"attack\.t\d", tag)]
    why_stopped = _why_stopped(keys)
    # The specification has `generate` at the top level, and pySigma in the block.
    generate = [block["generate"] for block in (keys, correlation) if block.get("generate")]
    return Rule(
        file=file,
        identity=(
            _word(keys.get("title")),
            _word(keys.get("id") or [keys.get("logsource"), keys.get("detection"), correlation]),
        ),
        names=tuple(_word(keys[key]) for key in ("id", "name") if keys.get(key)),
        techniques=tuple(id_ for tag in ours for id_ in technique_ids_in(tag)),
        has_foreign_ids=any(technique_ids_in(tag) for tag in tags if tag not in ours),
        why_stopped=why_stopped,
        is_quiet=not why_stopped and _choice(keys, "level", ALERTING, QUIET) in QUIET,
        parts=_parts(correlation) if correlation else None,
        keeps_parts=bool(generate) and all(cells.yes_or_no("generate", value) for value in generate),
    )


def _why_stopped(keys: dict[str, Any]) -> str:
    if (status := _choice(keys, "status", RUNNING, STOPPED)) in STOPPED:
        return status
    for key, when in (("enabled", False), ("disabled", True)):
        if keys.get(key) and cells.yes_or_no(key, keys[key]) == when:
            return "disabled"
    return "" if keys.get("detection") or _keys(keys.get("correlation")) else "with an empty detection"


def _choice(keys: dict[str, Any], key: str, on: tuple[str, ...], off: tuple[str, ...]) -> str:
    if (word := _word(keys.get(key) or "")) and word not in on + off:
        raise InputError(
            f"{key} is {quoted(keys[key])}, which may or may not alert. "
            f"Write {', '.join(on[:3])} or {off[0]}."
        )
    return word


def _parts(correlation: dict[str, Any]) -> dict[str, bool]:
    """A condition such as "a and not (b or c)" may name rules that the list does not."""
    named: dict[str, bool] = {}
    condition = correlation.get("condition")
    groups, is_wanted = [True], True
    for token in re.findall(r"[()]|[^\s()]+", _word(condition) if isinstance(condition, str) else ""):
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
    return dict.fromkeys(map(_word, _texts(correlation.get("rules"))), not named) | named


def _keys(block: Any) -> dict[str, Any]:
    return {_word(key): value for key, value in block.items()} if isinstance(block, dict) else {}


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _texts(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
