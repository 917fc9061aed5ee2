"""Coverage files, recognised by their content."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, quoted
from counterplay.core.io.archives import (
    Member,
    Paths,
    is_workbook,
    members_of,
    name_of,
    one_or_more,
    without_part,
)
from counterplay.core.io.files import parse_json
from counterplay.core.io.markup import parse_yaml
from counterplay.formats.coverage.book import read_book
from counterplay.formats.coverage.dettect import read_dettect
from counterplay.formats.coverage.logs import read_logs
from counterplay.formats.coverage.navigator import read_layers
from counterplay.formats.coverage.outcomes import read_outcomes
from counterplay.formats.coverage.reading import Reading, UnexplainedScores
from counterplay.formats.coverage.rules.files import looks_like_rules
from counterplay.formats.coverage.rules.read import rules_in
from counterplay.formats.coverage.sheet import read_sheet
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.tables.table import Sheet, csv_sheet
from counterplay.formats.tables.workbook import open_book
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import Coverage, Evidence, build_coverage
from counterplay.knowledge.evidence import coverage_of
from counterplay.knowledge.releases import default_attack
from counterplay.knowledge.scales import Scale

KINDS = "Coverage is a Navigator layer, a DeTT&CT file, detection rules, or a sheet in CSV or XLSX."
YAML_KEYS = re.compile(r"^[- ]*(file_type|technique_id|subnets) *:", re.MULTILINE | re.I)


class _Source(NamedTuple):
    path: str
    read: Callable[[Scale | None], Reading] | None  # None for rules
    scale: Scale | None
    rules: list[Member] | None = None


@checked
def read_coverage(
    path: Paths = (),
    *,
    scale: str | Sequence[str] | None = None,
    attack: Attack | None = None,
    tests: Paths = (),
    logs: Paths = (),
) -> Coverage:
    """Read a layer, a DeTT&CT file, a sheet, or the rules of Sigma, Elastic, Splunk, Sentinel or Panther.

    Args:
        path: One source or several. Of several, each technique takes its best chance.
        scale: What the scores mean, as "count" or, to replace its figures, "presence=0.5". It is needed only
            where a file does not say. Several files may have one each, with "auto" for those that say.
        attack: The ATT&CK release, from `read_attack`. By default, the one that every command uses.
        tests: The results of tests, which outweigh the rules' tags. With these, `path` may be left out.
        logs: The logs that the team collects. A rule whose log is not among them does not count.
    """
    if not path and not tests:
        raise InputError("name your coverage with `coverage=`, or the results of your tests with `tests=`.")
    paths, attack = one_or_more(path) if path else [], attack or default_attack()
    texts = [scale] if isinstance(scale, str) else list(scale or ["auto"])
    if len(texts) not in (1, len(paths)):
        raise InputError(f"`scale=` is given {len(texts)} times. Give it once, or once for each file.")
    scales = [None if text.strip().casefold() in ("", "auto") else Scale.parse(text) for text in texts]
    sources = [_source(each, scales[at % len(scales)], attack) for at, each in enumerate(paths)]
    with_rules = [source for source in sources if source.rules]
    is_shared = len(scales) == 1 < len(sources) - len(with_rules[1:])
    scores = []
    for source in sources:
        if source.read:
            with in_file(source.path):
                rows, found, notes = (
                    _under_shared_scale(source.read, source.scale) if is_shared else source.read(source.scale)
                )
                built = build_coverage(rows, found, attack, notes)
            scores.append(msgspec.structs.replace(built, source=name_of(source.path)))
    evidence = _with_rules(Evidence(tuple(scores)), with_rules, is_shared, attack)
    outcomes, on_tests = read_outcomes(one_or_more(tests), attack) if tests else ([], [])
    collected, on_logs = read_logs(one_or_more(logs)) if logs else (None, [])
    evidence = msgspec.structs.replace(
        evidence, logs=collected, outcomes=tuple(outcomes), notes=(*on_logs, *on_tests)
    )
    if tests:
        evidence = msgspec.structs.replace(evidence, test_source=" + ".join(map(name_of, one_or_more(tests))))
    with in_file(with_rules[0].path if len(with_rules) == 1 else None):
        return coverage_of(evidence, attack)


def _under_shared_scale(read: Callable[[Scale | None], Reading], scale: Scale | None) -> Reading:
    """One scale for several files serves those that name none, and replaces the figures of its namesakes."""
    try:
        own = read(None)
    except UnexplainedScores:
        return read(scale)
    return read(scale) if scale and scale.name == own.scale.name else own


def _with_rules(evidence: Evidence, sources: list[_Source], is_shared: bool, attack: Attack) -> Evidence:
    """Rules from several places add up."""
    if not sources:
        return evidence
    if len({source.scale for source in sources}) > 1:
        raise InputError("rules from several places add up, so they take one `scale=`.")
    given, path = sources[0].scale, "rules" if sources[1:] else sources[0].path
    scale = given if given and (given.name == "count" or not is_shared) else evidence.scale
    with in_file(path):
        if not scale.is_tally:
            raise InputError(f"rules have no scores to read on the scale {scale.name}. Drop `scale=`.")
        rules, notes = rules_in({source.path: source.rules or [] for source in sources}, attack)
    return msgspec.structs.replace(
        evidence, rules=tuple(rules), scale=scale, rule_source=name_of(path), rule_notes=tuple(notes)
    )


def _source(given: Path, scale: Scale | None, attack: Attack) -> _Source:
    path, part = without_part(given)
    files = members_of(path)
    read: Callable[[Scale | None], Reading] | None
    with in_file(path):
        if len(files) > 1 or path.is_dir():
            read = None
        elif is_workbook(files[0]):
            read = partial(read_book, open_book(files[0].data()), attack=attack, wanted=part)
        else:
            read = _reader(csv_sheet(files[0].data()), attack, part)
        if not read:
            _refuse_part(part)
    return _Source(str(given), read, scale, None if read else files)


def _reader(sheet: Sheet, attack: Attack, part: str) -> Callable[[Scale | None], Reading] | None:
    """None for rules."""
    text = sheet.text
    if looks_like_xml(text):
        raise InputError(f"this is XML. {KINDS}")
    if looks_like_rules(text):
        return None
    if looks_like_json(text):
        _refuse_part(part)
        return partial(read_layers, parse_json(text), attack=attack)
    if not (keys := set(map(str.lower, YAML_KEYS.findall(text)))):
        _refuse_part(part)
        return partial(read_sheet, sheet, attack=attack)
    if "subnets" in keys:
        raise InputError("this is a NASim scenario, which is a network. Pass it with `network=`.")
    if len(documents := parse_yaml(text)) != 1:
        raise InputError(f"the file holds {len(documents)} YAML documents. Save each as a file of its own.")
    return partial(read_dettect, documents[0], attack=attack, system=part)


def _refuse_part(part: str) -> None:
    if part:
        raise InputError(f"it has no part {quoted(part)}. # names a workbook's sheet or a DeTT&CT system.")
