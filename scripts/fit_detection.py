"""Refit the built-in figures on detection, and print them with their errors and held-out checks.

Run `python -m scripts.fit_detection`, with COUNTERPLAY_CORPUS naming the folder of real files.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from counterplay.core.io.outputs import write_atomically
from counterplay.knowledge.attack import built_in_attack
from scripts.detection import checks
from scripts.detection.corpus import Round, read_firings, read_lab_run, read_rounds
from scripts.detection.counts import fit_count, fit_parent_credit, fit_presence
from scripts.detection.dependence import fit_dependence
from scripts.detection.ease import effect_table, fit_ease, reach_tables, step_probits
from scripts.detection.estimates import Figure, shift_to_rate

TABLE = Path(__file__).parents[1] / "src/counterplay/knowledge/data/detection.json"
CREDIT = {
    "scales, parent_credit, no_rule": "Fitted to AttackRuleMap (Apache-2.0), with Red Canary's index of "
    "Atomic Red Team tests (MIT) and the tags of SigmaHQ's rules (DRL-1.1).",
    "level, repeat, reach, effects": "Fitted to MITRE's ATT&CK Evaluations for Enterprise, rounds 1 to 4.",
    "level_and_scale": "Derived from both, under an assumption that docs/evidence.md states.",
}


def scale_readings(tagged: Figure, any_rule: Figure, rounds: Sequence[Round]) -> list[float]:
    """A low, a middle and a high measurement of how often a well covered technique alerts."""
    recent = np.mean([np.nanmean(round_.alerts) for round_ in rounds[-checks.RECENT :]])
    return [tagged.value, any_rule.value, float(recent)]


def with_doubt(level: Figure, doubt: float) -> Figure:
    """A scale's error moves every probit alike, so it adds to the variance that all steps share."""
    return Figure((level.value + doubt**2) / (1 + doubt**2), level.error / (1 + doubt**2))


def fit(corpus: Path) -> tuple[dict[str, Any], list[str]]:
    """The contents of the table, and the lines that describe the fit."""
    attack = built_in_attack()
    firings = read_firings(corpus, attack)
    parent_credit = fit_parent_credit(firings)
    run = read_lab_run(corpus, attack, round(parent_credit.value, 2))
    rounds = read_rounds(corpus, attack, "alert")
    scales = {"count": fit_count(run, run.alerts), "presence": (fit_presence(run),)}

    ease = fit_ease(rounds, attack, {})
    level, repeat = fit_dependence([(round_, step_probits(ease, round_, attack)) for round_ in rounds])
    readings = scale_readings(fit_count(run, run.tagged_alerts)[0], scales["count"][0], rounds)
    doubt = float(np.std(ndtri(readings), ddof=1))
    correlations = {"level": level, "level_and_scale": with_doubt(level, doubt), "repeat": repeat}

    # The reference is a team that detects on purpose: the latest round, after changes of configuration.
    tuned = read_rounds(corpus, attack, "alert_after_change")[-1]
    shift = shift_to_rate(ease.probits([attack.techniques[id_] for id_ in tuned.techniques]), tuned.alerts)
    reach, reach_errors = reach_tables(ease, attack, shift)

    def rounded(part: str) -> dict[str, Any]:
        return {name: round(getattr(figure, part), 2) for name, figure in correlations.items()} | {
            "scales": {name: [round(getattr(one, part), 2) for one in row] for name, row in scales.items()},
            "parent_credit": round(getattr(parent_credit, part), 2),
        }

    table = {"credit": CREDIT, **rounded("value"), "reach": reach}
    no_rule = firings.alerts[firings.rules[:, 0] == 0].mean()
    table |= {"effects": effect_table(ease, attack), "no_rule": round(no_rule, 2)}
    return table | {"errors": rounded("error") | {"reach": reach_errors}}, [
        f"The lab's run: {len(run.rules)} tests of {len(set(run.techniques))} techniques",
        *(f"  {name}: {', '.join(map(str, figures))}" for name, figures in scales.items()),
        f"  parent_credit: {parent_credit}",
        f"The Evaluations: {sum(np.isfinite(round_.alerts).sum() for round_ in rounds)} outcomes, "
        f"{sum(len(round_.alerts) for round_ in rounds)} teams, {len(reach['techniques'])} techniques",
        *(f"  {name}: {figure}" for name, figure in correlations.items()),
        f"  doubt about a scale: {doubt:.2f} probits, from {', '.join(f'{one:.2f}' for one in readings)}",
        *(f"  spread by {kind}: {variance**0.5:.2f} probits" for kind, variance in ease.variances.items()),
        f"  rate of alert at the reference level: {np.nanmean(tuned.alerts):.2f}",
        f"  median within reach of the tested techniques: {np.median([*reach['techniques'].values()]):.2f}",
    ]


def main() -> None:
    folder = os.environ.get("COUNTERPLAY_CORPUS")
    if not folder or not Path(folder, "evidence").is_dir():
        sys.exit("COUNTERPLAY_CORPUS must name the folder of real files, which holds evidence/.")
    table, lines = fit(Path(folder))
    write_atomically({TABLE: json.dumps(table, indent=1) + "\n"})
    print(*lines, *checks.report(Path(folder), built_in_attack()), sep="\n")


if __name__ == "__main__":
    main()
