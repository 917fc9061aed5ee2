"""Sigma rules, counted by the techniques in their tags."""

import re
from collections import defaultdict
from contextlib import nullcontext, suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from counterplay.core.errors import InputError, Problems, in_file, listed
from counterplay.core.io.archives import Member
from counterplay.core.io.markup import parse_yaml
from counterplay.core.text import counted
from counterplay.formats.coverage.sigma_rule import Rule, rules_in
from counterplay.knowledge import rules as rules_
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.remap import live_ids

SUFFIXES = (".yml", ".yaml")


def read_sigma(files: list[Member], attack: Attack) -> tuple[list[rules_.Rule], list[str]]:
    left_out: dict[str, list[str]] = defaultdict(list)
    rules = _rules_in(files, left_out)
    parts = {
        part for rule in rules if not (rule.why_stopped or rule.keeps_parts) for part in rule.parts or ()
    }
    firing = _techniques_of_firing(rules, parts)
    seen, counts = set[tuple[str, ...]](), list[rules_.Rule]()
    for at, rule in enumerate(rules):
        techniques = _one_each(firing.get(at, ()), attack)
        why = (
            rule.why_stopped
            or ("correlations on a rule that is absent or off" if at not in firing else "")
            or ("parts of a correlation, which do not alert alone" if parts.intersection(rule.names) else "")
            or ("informational" if rule.is_quiet else "")
            or ("copies of another" if rule.identity in seen else "")
            or ("with no technique tag" if not techniques else "")
        )
        if why:
            left_out[f"Rules not counted ({why})"].append(rule.file)
        else:
            seen.add(rule.identity)
            counts.append(
                rules_.Rule(rule.identity[0], rule.file, "Sigma", " ".join(rule.identity), tuple(techniques))
            )
        if rule.has_foreign_ids:
            left_out["Rules with IDs that are not used, as their tags are not ATT&CK's"].append(rule.file)
    notes = [f"{why}, {len(names):,} in all: {listed(names)}." for why, names in left_out.items()]
    if not counts:
        raise InputError("no Sigma rule that alerts has a tag such as attack.t1059.001.", *notes)
    return (counts, [f"{counted(len(seen), 'Sigma rule')} counted.", *notes])


def _techniques_of_firing(rules: list[Rule], silenced: set[str]) -> dict[int, tuple[str, ...]]:
    """By position, each rule that can fire. An untagged correlation alerts for the parts that do not."""
    running = {at: rule for at, rule in enumerate(rules) if not rule.why_stopped and rule.parts != {}}
    by_name = {name: at for at, rule in running.items() for name in rule.names}
    absent = -1
    order = TopologicalSorter(
        {at: [by_name.get(part, absent) for part in rule.parts or ()] for at, rule in running.items()}
    )
    with suppress(
        CycleError
    ):  # Rules in a circle never become ready, and neither do those that wait for them.
        order.prepare()
    matched: dict[int, tuple[str, ...]] = {}
    firing: dict[int, tuple[str, ...]] = {}
    while ready := [at for at in order.get_ready() if at != absent]:
        for at in ready:
            rule = running[at]
            wanted = [by_name[part] for part, is_wanted in (rule.parts or {}).items() if is_wanted]
            mute = [
                part for part in wanted if rules[part].is_quiet or silenced.intersection(rules[part].names)
            ]
            for table, parts in ((matched, wanted), (firing, mute)):
                table[at] = rule.techniques or tuple({id_: None for part in parts for id_ in matched[part]})
        order.done(*ready)
    return firing


def _rules_in(files: list[Member], left_out: dict[str, list[str]]) -> list[Rule]:
    rules: list[Rule] = []
    with Problems() as problems:
        for file in files:
            name = Path(file.name).name
            try:
                with in_file(file.name):
                    documents = parse_yaml(file.text())
            except InputError as error:
                if len(files) == 1:
                    raise
                # Such a rule cannot be running either. The cause may quote it, so only the line is kept.
                line = re.match(r"line \d+", error.problems[0])
                left_out["Files that cannot be read"].append(f"{name} ({line[0]})" if line else name)
                continue
            with problems.at(name) if len(files) > 1 else nullcontext():
                if not (found := rules_in(name, documents)):
                    left_out["YAML files that hold no rule"].append(name)
                rules += found
    return rules


def _one_each(ids: tuple[str, ...], attack: Attack) -> list[str]:
    """A rule that has a technique's old ID beside its new one is still one rule."""
    kept, reached = [], set[str]()
    for id_ in sorted(dict.fromkeys(ids), key=lambda id_: -len(live_ids(attack, id_))):
        if not (live := live_ids(attack, id_)) or not reached.issuperset(live):
            kept.append(id_)
            reached.update(live)
    return kept
