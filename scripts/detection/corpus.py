"""The measurements in the corpus, with technique IDs as those of one ATT&CK release."""

import csv
import gzip
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.remap import live_ids

Names = NDArray[np.str_]


@dataclass(frozen=True)
class LabRun:
    """One entry for each Atomic test."""

    techniques: Names
    rules: Floats  # how many Sigma rules are tagged with the test's technique
    alerts: Floats  # 1 if any Sigma rule fired
    tagged_alerts: Floats  # 1 if a rule tagged with the technique did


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


def read_lab_run(corpus: Path, attack: Attack) -> LabRun:
    """The lab lists only its hits, so every other automated test for Windows counts as a miss."""
    sigma = [rule for rule in rows_of(corpus, "rule_tags") if rule["set"] == "sigma"]
    counts = Counter(tag for rule in sigma for tag in tags_of(rule, attack))
    tags = {rule["key"]: tags_of(rule, attack) for rule in sigma}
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
    tagged = [any(id_ in tags.get(rule, ()) for rule in fired.get(test, ())) for test, id_ in tests.items()]
    return LabRun(
        techniques=np.array(list(tests.values())),
        rules=np.array([counts[id_] for id_ in tests.values()], np.float64),
        alerts=np.array([bool(fired.get(test)) for test in tests], np.float64),
        tagged_alerts=np.array(tagged, np.float64),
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
