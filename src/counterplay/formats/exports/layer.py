"""ATT&CK Navigator layers, in format 4.5."""

import json
import math
from typing import Any

from counterplay.chains.results import FixPlan, Ranking
from counterplay.core.errors import listed
from counterplay.core.io.seals import BLANK
from counterplay.core.text import percent
from counterplay.formats.coverage.navigator import OUR_MARK
from counterplay.knowledge.attack import Attack, parent_of

PALE, RED, BLUE = "#f7f7f7ff", "#e8684aff", "#5b9bd5ff"


def exposure_layer(ranking: Ranking, attack: Attack) -> str:
    rows = [
        {
            "techniqueID": id_,
            "tactic": tactic,
            "score": float(f"{100 * share:.3g}"),
            "comment": f"{percent(share)} of unseen attacks cross this stage with it.",
        }
        for tactic, shares in ranking.exposure.items()
        for id_, share in shares.items()
    ]
    meaning = "the percentage of unseen attacks that use each technique at its stage."
    return _layer("Exposure", meaning, rows, RED, attack)


def fix_layer(plan: FixPlan, attack: Attack) -> str:
    rows = [
        {
            "techniqueID": pick.technique,
            "score": float(f"{100 * pick.gain / plan.unseen_before:.3g}"),
            "comment": f"Fix {number}: raise detection from {percent(pick.detection_before)} to "
            f"{percent(pick.detection_after)}.",
            "metadata": [
                {"name": "order", "value": str(number)},
                {"name": "log sources", "value": listed(pick.log_sources, 30) or "none named"},
            ],
        }
        for number, pick in enumerate(plan.picks, 1)
    ]
    meaning = "the percentage of today's unseen attacks that each fix removes, after the fixes before it."
    return _layer("Fix first", meaning, rows, BLUE, attack)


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
            "maxValue": math.ceil(max((row["score"] for row in rows), default=0)) or 1,
        },
    }
    return json.dumps(layer, indent=1) + "\n"
