"""ATT&CK Navigator layers, in format 4.5."""

import json
import math
from typing import Any

from counterplay.chains.results import FixPlan, Pick, Ranking
from counterplay.core.errors import listed
from counterplay.core.io.seals import BLANK
from counterplay.core.text import rough
from counterplay.formats import wording
from counterplay.formats.coverage.navigator import OUR_MARK
from counterplay.knowledge.attack import Attack, parent_of

PALE, RED, BLUE, AMBER = "#f7f7f7ff", "#e8684aff", "#5b9bd5ff", "#f6c667ff"


def exposure_layer(ranking: Ranking, attack: Attack) -> str:
    rows = [
        {
            "techniqueID": id_,
            "tactic": tactic,
            "score": float(f"{100 * share:.3g}"),
            "comment": f"{rough(share)} of unseen attacks use it at this stage.",
        }
        for tactic, shares in ranking.exposure.items()
        for id_, share in shares.items()
    ]
    meaning = (
        "the percentage of unseen attacks that use each technique at its stage. A stage's scores need not "
        "add up to 100."
    )
    return _layer("Exposure", meaning, rows, RED, attack)


def fix_layer(plan: FixPlan, attack: Attack) -> str:
    rows: dict[str, dict[str, Any]] = {
        pick.technique: _pick_row(pick, f"Fix {number}", "fix first", number)
        | {"score": float(f"{100 * pick.gain / plan.unseen_before:.2g}")}
        for number, pick in enumerate(plan.picks, 1)
    }
    meaning = "the percentage of today's unseen attacks that each fix removes, after the fixes before it."
    if plan.last_line and plan.last_line.picks:
        meaning += " The picks of the last line of defence are amber, and have no score."
        # Their gains are shares of other attacks, so they stay off the gradient.
        for number, pick in enumerate(plan.last_line.picks, 1):
            row = _pick_row(pick, f"Last line of defence {number}", "last line", number)
            if pick.technique in rows:
                rows[pick.technique]["comment"] += f" {row['comment']}"
            else:
                rows[pick.technique] = row | {"color": AMBER}
    return _layer("Fix first", meaning, list(rows.values()), BLUE, attack)


def _pick_row(pick: Pick, title: str, plan: str, number: int) -> dict[str, Any]:
    return {
        "techniqueID": pick.technique,
        "comment": f"{title}: raise detection {wording.rise(pick)}.",
        "metadata": [
            {"name": "plan", "value": plan},
            {"name": "order", "value": str(number)},
            {"name": "log sources", "value": listed(pick.log_sources, 30) or "none named"},
        ],
    }


def _layer(name: str, meaning: str, rows: list[dict[str, Any]], colour: str, attack: Attack) -> str:
    # The Navigator folds sub-techniques away unless their parent's row says otherwise.
    by_key = {(row["techniqueID"], row.get("tactic")): row for row in rows}
    for id_, tactic in list(by_key):
        if (parent := parent_of(id_)) != id_:
            bare = {"techniqueID": parent} | ({"tactic": tactic} if tactic else {})
            by_key.setdefault((parent, tactic), bare)["showSubtechniques"] = True
    release = {"attack": attack.release.partition(".")[0]} if attack.release else {}
    layer = {
        "name": name,
        "versions": {**release, "navigator": "5.1.0", "layer": "4.5"},
        "domain": attack.domain,
        "description": f"{OUR_MARK} {meaning}",
        "metadata": [{"name": "seal", "value": BLANK}],
        "sorting": 3,  # the highest score first
        "techniques": list(by_key.values()),
        "gradient": {
            "colors": [PALE, colour],
            "minValue": 0,
            # mitreattack-python takes whole numbers only.
            "maxValue": math.ceil(max((row.get("score", 0) for row in rows), default=0)) or 1,
        },
    }
    return json.dumps(layer, indent=1) + "\n"
