"""Sigma rules, counted by the techniques in their tags."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from counterplay.core.archives import Member
from counterplay.core.errors import InputError, in_file, listed
from counterplay.core.markup import parse_yaml
from counterplay.core.text import counted
from counterplay.formats.coverage.reading import Reading
from counterplay.knowledge.attack import Attack, technique_ids_in
from counterplay.knowledge.coverage import Row
from counterplay.knowledge.remap import live_ids
from counterplay.knowledge.scales import Scale

SUFFIXES = (".yml", ".yaml")
SILENT_STATUSES = ("deprecated", "unsupported")


class _Rule(NamedTuple):
    file: str
    identity: tuple[str, ...]
    names: tuple[str, ...]  # by which a correlation can refer to it
    techniques: tuple[str, ...]
    why_silent: str  # empty for a rule that alerts
    parts: tuple[str, ...]  # the rules that it correlates, which then do not alert on their own


def is_rule(document: Any) -> bool:
    keys = set(map(str.lower, document)) if isinstance(document, dict) else set()
    return bool(keys & {"detection", "correlation"}) and bool(keys & {"title", "logsource"})


def read_sigma(files: list[Member], given: Scale | None, attack: Attack) -> Reading:
    scale = given or Scale.parse("count")
    if not scale.is_tally:
        raise InputError(f"Sigma rules have no scores to read on the scale {scale.name}. Drop --scale.")
    left_out: dict[str, list[str]] = defaultdict(list)
    rules = _rules_in(files, left_out)
    parts = {part for rule in rules if not rule.why_silent for part in rule.parts}
    by_name = {name: rule for rule in rules for name in rule.names}
    seen, counts = set[tuple[str, ...]](), Counter[str]()
    for rule in rules:
        inherited = [id_ for part in rule.parts if part in by_name for id_ in by_name[part].techniques]
        techniques = _one_each(rule.techniques or tuple(inherited), attack)
        why = (
            rule.why_silent
            or ("parts of a correlation, which alerts for them" if parts.intersection(rule.names) else "")
            or ("copies of another" if rule.identity in seen else "")
            or ("with no technique tag" if not techniques else "")
        )
        if why:
            left_out[f"Rules not counted ({why})"].append(rule.file)
        else:
            seen.add(rule.identity)
            counts.update(techniques)
    notes = [f"{why}, {len(names):,} in all: {listed(names)}." for why, names in left_out.items()]
    if not counts:
        raise InputError("no Sigma rule that alerts has a tag such as attack.t1059.001.", *notes)
    rows = [Row(id_, id_, count) for id_, count in sorted(counts.items())]
    return Reading(rows, scale, [f"{counted(len(seen), 'Sigma rule')} counted.", *notes])


def _rules_in(files: list[Member], left_out: dict[str, list[str]]) -> list[_Rule]:
    rules: list[_Rule] = []
    for file in files:
        name = Path(file.name).name
        try:
            with in_file(file.name):
                documents = parse_yaml(file.text())
        except InputError as error:
            if len(files) == 1:
                raise
            # Such a rule cannot be running either.
            left_out["Files that cannot be read"].append(f"{name} ({error.problems[0].rstrip('.')})")
            continue
        found = [_rule(name, document) for document in _expanded(documents) if is_rule(document)]
        if not found:
            left_out["YAML files that hold no rule"].append(name)
        rules += found
    return rules


def _expanded(documents: list[Any]) -> Iterator[dict[str, Any]]:
    """A collection's `global` document lends its keys to those after it."""
    shared: dict[str, Any] = {}
    last: dict[str, Any] = {}
    for document in (item for entry in documents for item in (entry if isinstance(entry, list) else [entry])):
        keys = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
        match _word(keys.pop("action", "")):
            case "global":
                shared = keys
            case "reset":
                shared = {}
            case action:
                last = (last if action == "repeat" else shared) | keys
                yield last


def _rule(file: str, keys: dict[str, Any]) -> _Rule:
    names = tuple(_word(keys[key]) for key in ("id", "name") if keys.get(key))
    correlation = keys["correlation"] if isinstance(keys.get("correlation"), dict) else {}
    parts = [] if _word(correlation.get("generate")) == "true" else _texts(correlation.get("rules"))
    status, level = _word(keys.get("status")), _word(keys.get("level"))
    return _Rule(
        file=file,
        identity=(
            _word(keys.get("title")),
            _word(keys.get("id") or [keys.get("logsource"), keys.get("detection")]),
        ),
        names=names,
        techniques=tuple(id_ for tag in _texts(keys.get("tags")) for id_ in technique_ids_in(tag)),
        why_silent=status if status in SILENT_STATUSES else level if level == "informational" else "",
        parts=tuple(map(_word, parts)),
    )


def _one_each(ids: tuple[str, ...], attack: Attack) -> list[str]:
    """A rule that has a technique's old ID beside its new one is still one rule."""
    kept, reached = [], set[str]()
    for id_ in sorted(dict.fromkeys(ids), key=lambda id_: -len(live_ids(attack, id_))):
        if not (live := live_ids(attack, id_)) or not reached.issuperset(live):
            kept.append(id_)
            reached.update(live)
    return kept


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _texts(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
