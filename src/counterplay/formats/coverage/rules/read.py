"""Which of the rules in some files count, by the same tests for every format."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.archives import Member, Paths, members_of, one_or_more
from counterplay.core.text import counted
from counterplay.formats.coverage.rules.entry import Entry
from counterplay.formats.coverage.rules.files import entries_in, note
from counterplay.formats.coverage.rules.platforms import NOWHERE, in_release
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.releases import default_attack
from counterplay.knowledge.rules import Library, Rule

KINDS = "Sigma, Elastic, Splunk, Sentinel or Panther"


@checked
def read_library(path: Paths, attack: Attack | None = None) -> Library:
    """Read rules that a team could deploy, for `library=`.

    Args:
        path: Files, folders or zips of rules, in any of the formats that `read_coverage` takes.
        attack: The ATT&CK release, from `read_attack`. By default, the one that every command uses.
    """
    rules, notes = read_rules(path, attack or default_attack())
    return Library(tuple(rules), tuple(notes))


def read_rules(paths: Paths, attack: Attack) -> tuple[list[Rule], list[str]]:
    """The rules that alert, from files, folders and zips, and notes on all that was left out."""
    given = one_or_more(paths)
    with in_file(given[0] if len(given) == 1 else None):
        return rules_in({str(path): members_of(path) for path in given}, attack)


def rules_in(sources: dict[str, list[Member]], attack: Attack) -> tuple[list[Rule], list[str]]:
    """As `read_rules`, given the files behind each path."""
    entries, on_files = entries_in(sources)
    if not entries:
        raise InputError(f"it holds no rules of {KINDS}. Name a file, or a folder of rules.", *on_files)
    alerting, left_out = _alerting(entries)
    notes = [*(note(why, labels) for why, labels in left_out.items()), *on_files]
    if not alerting:
        raise InputError("no rule that alerts names an ATT&CK technique, such as T1059.001.", *notes)
    places = {platforms: in_release(platforms, attack) for platforms in {one.platforms for one in alerting}}
    rules = [
        Rule(
            one.title,
            one.file,
            one.format,
            one.key,
            one.techniques,
            places[one.platforms],
            one.logs,
            one.part_files,
        )
        for one in alerting
    ]
    if unplaced := [one.label for one in alerting if not one.platforms]:
        notes.append(note("Rules that name no platform we know, and so count on every one", unplaced))
    return rules, [_how_many(rules), *notes]


def _how_many(rules: Sequence[Rule]) -> str:
    formats = Counter(rule.format for rule in rules).most_common()
    if len(formats) == 1:
        return f"{counted(len(rules), f'{rules[0].format} rule')} counted."
    return f"{len(rules):,} rules counted: {', '.join(f'{count:,} {name}' for name, count in formats)}."


def _alerting(entries: list[Entry]) -> tuple[list[Entry], dict[str, list[str]]]:
    silenced = {
        part for one in entries if not (one.why_stopped or one.keeps_parts) for part in one.parts or ()
    }
    firing = _firing(entries, silenced)
    # An export shows what is deployed, so it speaks for the rule even where it says that the rule is off.
    exported = {name for one in entries if one.is_export for name in _names(one)}
    kept: dict[tuple[str, str, str], Entry] = {}
    left_out: dict[str, list[str]] = defaultdict(list)
    for at, written in enumerate(entries):
        entry = firing.get(at, written)
        identity = entry.format, entry.key, entry.variant
        why = (
            entry.why_stopped
            or ("correlations on a rule that is absent or off" if at not in firing else "")
            or ("parts of a correlation, which do not alert alone" if silenced & _names(entry) else "")
            or entry.why_quiet
            or ("copies of a rule in an export" if entry.id in exported and not entry.is_export else "")
            or ("copies of another" if identity in kept else "")
            or ("with no technique tag" if not entry.techniques else "")
        )
        if not why:
            kept[identity] = entry
        else:
            left_out[f"Rules not counted ({why})"].append(entry.label)
        if why == "copies of another" and entry.file == kept[identity].file:
            # A Sigma collection is one rule that is written out for each of its logs.
            kept[identity] = _reading(kept[identity], [kept[identity], entry])
        if entry.has_foreign_ids:
            left_out["Rules with IDs that are not used, as their tags are not ATT&CK's"].append(entry.label)
    return list(kept.values()), left_out


def _firing(entries: list[Entry], silenced: set[str]) -> dict[int, Entry]:
    """By position, each rule that can fire. An untagged correlation alerts for the parts that do not."""
    running = {at: one for at, one in enumerate(entries) if not one.why_stopped and one.parts != {}}
    firing = {at: one for at, one in running.items() if not one.parts}
    by_name = {name: at for at, one in running.items() for name in _names(one)}
    absent = -1
    order = TopologicalSorter(
        {at: [by_name.get(part, absent) for part in one.parts] for at, one in running.items() if one.parts}
    )
    # Rules in a circle never become ready, and neither do those that wait for them.
    with suppress(CycleError):
        order.prepare()
    matched = {at: one.techniques for at, one in firing.items()}

    def techniques_of(parts: list[int]) -> tuple[str, ...]:
        return tuple({id_: None for part in parts for id_ in matched[part]})

    while ready := [at for at in order.get_ready() if at != absent]:
        for at in ready:
            if not (entry := running[at]).parts:
                continue
            wanted = [by_name[part] for part, is_wanted in entry.parts.items() if is_wanted]
            mute = [part for part in wanted if entries[part].why_quiet or silenced & _names(entries[part])]
            matched[at] = entry.techniques or techniques_of(wanted)
            firing[at] = _reading(entry, [firing[part] for part in wanted])
            needed = [firing[by_name[part]] for part in entry.parts]
            firing[at].part_files = tuple(
                sorted({file for one in needed for file in (one.file, *one.part_files)} - {entry.file})
            )
            firing[at].techniques = entry.techniques or techniques_of(mute)
        order.done(*ready)
    return firing


def _reading(entry: Entry, parts: list[Entry]) -> Entry:
    """With the logs and the platforms of `parts`."""
    return msgspec.structs.replace(
        entry,
        logs=tuple({log: None for part in parts for log in part.logs}),
        platforms=NOWHERE.union(*(part.platforms for part in parts)),
    )


def _names(entry: Entry) -> set[str]:
    return {entry.id, *entry.names} - {""}
