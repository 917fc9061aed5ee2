"""The measurements in the corpus, with technique IDs as those of one ATT&CK release."""

import csv
import gzip
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Floats
from counterplay.formats.coverage.rules.platforms import placed
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.measured import measured
from counterplay.knowledge.remap import live_ids
from counterplay.knowledge.rules import Rule, credits

Names = NDArray[np.str_]


@dataclass(frozen=True)
class LabRun:
    """One entry for each Atomic test."""

    techniques: Names
    rules: Floats  # how many Sigma rules its technique has, as the product counts them on Windows
    alerts: Floats  # 1 if any Sigma rule fired
    tagged_alerts: Floats  # 1 if one of the technique's own did


@dataclass(frozen=True)
class Firings:
    """[test, 2]: rules that are tagged with the test's technique, and rules that have only its parent."""

    techniques: Names
    rules: Floats
    fired: Floats  # how many of those did
    alerts: Floats  # [test]: 1 if any Sigma rule fired


@dataclass(frozen=True)
class Round:
    """One round of the Evaluations. Each array of names has an entry for each step."""

    name: str
    techniques: Names
    tactics: Names
    scenarios: Names
    alerts: Floats  # [team, step]; NaN where the step did not apply to the team


def rows_of(corpus: Path, name: str) -> list[dict[str, str]]:
    with gzip.open(corpus / "evidence" / f"{name}.csv.gz", "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def tags_of(rule: dict[str, str], attack: Attack) -> set[str]:
    return {live for tag in rule["techniques"].split() for live in live_ids(attack, tag)}


def public_rules(corpus: Path, attack: Attack) -> Counter[str]:
    """How many of Sigma's and Splunk's rules are tagged with each technique."""
    rules = [rule for rule in rows_of(corpus, "rule_tags") if rule["status"] != "deprecated"]
    return Counter(tag for rule in rules for tag in tags_of(rule, attack))


def read_lab_run(corpus: Path, attack: Attack, parent_credit: float | None = None) -> LabRun:
    found = read_firings(corpus, attack)
    weights = [1, measured().parent_credit if parent_credit is None else parent_credit]
    return LabRun(found.techniques, found.rules @ weights, found.alerts, found.fired.any(axis=1) * 1.0)


def read_firings(corpus: Path, attack: Attack) -> Firings:
    """The lab lists only its hits, so every other automated test for Windows counts as a miss."""
    credited: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for row in rows_of(corpus, "rule_tags"):
        platforms = tuple(placed([row["product"]], title=""))
        rule = Rule("", "", "Sigma", row["key"], tuple(row["techniques"].split()), platforms)
        if row["set"] == "sigma" and row["level"] != "informational" and rule.runs_on("Windows"):
            for id_, credit in credits(rule, attack).items():
                credited[id_][credit < 1].add(rule.key)
    fired = {
        test["atomic_attack_guid"]: [
            rule["rule_link"].rpartition("/")[2] for rule in test.get("sigma_rules", ())
        ]
        for test in json.loads(gzip.decompress((corpus / "evidence/attack_rule_map.json.gz").read_bytes()))
        if test["platform"] == "Windows"
    }
    # Tests that v19 regrouped are left out, since no one count of the older rules belongs to them.
    tests = {
        row["Test GUID"]: row["Technique #"]
        for row in rows_of(corpus, "atomic_index_windows")
        if row["Executor Name"] != "manual" and row["Technique #"] in attack.techniques
    }
    hits = [[keys & set(fired.get(test, ())) for keys in credited[id_]] for test, id_ in tests.items()]
    return Firings(
        techniques=np.array(list(tests.values())),
        rules=np.array([[*map(len, credited[id_])] for id_ in tests.values()], np.float64),
        fired=np.array([[*map(len, pair)] for pair in hits], np.float64),
        alerts=np.array([bool(fired.get(test)) for test in tests], np.float64),
    )


def read_rounds(corpus: Path, attack: Attack, outcome: str) -> list[Round]:
    """`outcome` is the column that counts as an alert. Steps of deprecated techniques are left out."""
    table = rows_of(corpus, "evaluations_rounds_1_to_4")
    rounds = []
    for name in sorted({row["round"] for row in table}):
        rows = [row for row in table if row["round"] == name and live_ids(attack, row["technique"])]
        _, team = np.unique([row["vendor"] for row in rows], return_inverse=True)
        _, firsts, step = np.unique([row["substep"] for row in rows], return_index=True, return_inverse=True)
        alerts = np.full((team.max() + 1, step.max() + 1), np.nan)
        alerts[team, step] = [float(row[outcome]) for row in rows]
        steps = [rows[first] for first in firsts]
        techniques = np.array([live_ids(attack, row["technique"])[0] for row in steps])
        tactics, scenarios = (np.array([row[column] for row in steps]) for column in ("tactic", "scenario"))
        rounds.append(Round(name, techniques, tactics, scenarios, alerts))
    return rounds
