"""Finding the rules in files, whatever their syntax, and accounting for every other file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from os.path import basename
from typing import Any

from counterplay.core.errors import InputError, Problems, in_file, listed
from counterplay.core.io.archives import Member
from counterplay.core.io.files import parse_json_lines, parse_toml
from counterplay.core.io.markup import parse_yaml
from counterplay.formats.coverage.rules import elastic, panther, sentinel, sigma, splunk
from counterplay.formats.coverage.rules.entry import Entry, Keys, keys_of
from counterplay.formats.kinds import looks_like_json

FORMATS = (sigma.entry, panther.entry, splunk.entry, sentinel.entry, elastic.entry)
# Lines that only a file of rules has. A cell of a sheet could begin with a plainer key, such as "query".
YAML_KEYS = re.compile(
    r"^[- ]*+(logsource|correlation|AnalysisType|relevantTechniques|requiredDataConnectors|queryFrequency"
    r"|mitre_attack_id|how_to_implement|analytic_story|risk_score) *:",
    re.MULTILINE | re.I,
)
TOML_TABLE = re.compile(r"^[ \t]*+\[(rule|metadata)\][ \t]*+(#|$)", re.MULTILINE | re.I)
# The lists in an ARM template, and in the answers of Sentinel's and Kibana's APIs.
WRAPPERS = ("resources", "value", "data")

# In a folder, other suffixes are not read, since "rule.yml.bak" is how people switch a rule off.
YAML, PLAIN = (".yml", ".yaml"), ("", ".txt")
READ = (*YAML, *PLAIN, ".toml", ".json", ".ndjson", ".jsonl")
HELPERS = (".py", ".pyc", ".md", ".rst", ".sh", ".ps1", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".lock")
SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
NOT_RULES = "Layers and sheets that were not read, as they count only when you name them"


def looks_like_rules(text: str) -> bool:
    if not looks_like_json(text):
        return bool(YAML_KEYS.search(text) or TOML_TABLE.search(text))
    documents = parse_json_lines(text)
    return len(documents) > 1 or any(_is_template(one) or any(_entries([one])) for one in documents)


def entries_in(sources: dict[str, list[Member]]) -> tuple[list[Entry], list[str]]:
    """A file that the user named is read whatever its suffix, and must be sound."""
    entries: list[Entry] = []
    passed: dict[str, list[str]] = defaultdict(list)
    helpers, others = Counter[str](), Counter[str]()
    with Problems() as problems:
        for path, file in ((path, file) for path, files in sources.items() for file in files):
            is_named = file.name == path
            name, suffix = basename(file.name), file.suffix  # noqa: PTH119, as a Path takes far longer
            if not is_named and suffix not in READ:
                if suffix in HELPERS:
                    helpers[suffix] += 1
                else:
                    passed[NOT_RULES if suffix in SHEETS else "Files of a type that is not read"].append(name)
                continue
            try:
                with in_file(file.name):
                    text = file.text()
                    if not is_named and suffix in PLAIN and not looks_like_rules(text):
                        helpers[suffix or name] += 1
                        continue
                    documents = _documents(text, suffix)
            except InputError as error:
                if is_named:
                    raise
                # Such a rule cannot be running either. The cause may quote it, so only the line is kept.
                line = re.search(r"line \d+", error.problems[0])
                passed["Files that cannot be read"].append(f"{name} ({line[0]})" if line else name)
                continue
            with in_file(path) if is_named else problems.at(name):
                found = list(_entries(documents))
                rules = [entry for entry in found if entry]
                for entry in rules:
                    entry.file, entry.title = file.name, entry.title or name
                    entry.label = entry.title if len(rules) > 1 else name
                entries += rules
                if not rules:
                    is_layer = any("techniques" in keys_of(document) for document in documents)
                    passed[NOT_RULES if is_layer else "Files that hold no rule"].append(name)
                elif len(found) > len(rules):
                    others[name] += len(found) - len(rules)
    notes = [note(why, names) for why, names in passed.items()]
    for what, counts in (
        ("Entries that are not rules, such as exceptions and connectors", others),
        ("Code, notes and pictures that were not read", helpers),
    ):
        if counts:
            kinds = listed((f"{kind} ({count:,})" for kind, count in counts.most_common()), 5)
            notes.append(f"{what}, {counts.total():,} in all: {kinds}.")
    return entries, notes


def note(why: str, names: list[str]) -> str:
    return f"{why}, {len(names):,} in all: {listed(names)}."


def _documents(text: str, suffix: str) -> list[Any]:
    if suffix in YAML:
        return parse_yaml(text)
    if looks_like_json(text):
        return parse_json_lines(text)
    return [parse_toml(text)] if suffix == ".toml" or TOML_TABLE.search(text) else parse_yaml(text)


def _entries(documents: list[Any]) -> Iterator[Entry | None]:
    """None for each block that is not a rule."""
    for keys in sigma.expanded(_blocks(documents)):
        yield next((entry for read in FORMATS if (entry := read(keys))), None)


def _blocks(documents: list[Any]) -> Iterator[Keys]:
    waiting = documents[::-1]
    while waiting:
        if isinstance(document := waiting.pop(), list):
            waiting += document[::-1]
            continue
        keys = keys_of(document)
        if _is_template(keys) and isinstance(keys["resources"], dict):  # as Bicep writes them, by name
            keys["resources"] = list(keys["resources"].values())
        inner = [keys[key] for key in WRAPPERS if isinstance(keys.get(key), list)]
        waiting += inner
        if not inner or keys.keys() & {"type", "title", "name"}:
            yield keys


def _is_template(document: Any) -> bool:
    return isinstance(document, dict) and {"$schema", "resources"} <= document.keys()
