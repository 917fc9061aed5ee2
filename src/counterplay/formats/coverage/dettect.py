"""DeTT&CT's technique administration, formats 1.0 to 1.2."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.formats.coverage.reading import Reading, note, require_domain
from counterplay.formats.tables import cells
from counterplay.knowledge.attack import Attack, parent_of, technique_ids_in
from counterplay.knowledge.coverage import Row
from counterplay.knowledge.scales import Scale

EVERY_SYSTEM = "all"
OTHER_FILE_TYPES = {
    "data-source-administration": "lists data sources, which say what is logged, not what raises an alert",
    "group-administration": "lists threat groups, not detections",
}


def read_dettect(document: dict[str, Any], given: Scale | None, attack: Attack, system: str) -> Reading:
    """A technique takes the score of its weakest system, unless one `system` is asked for."""
    top = keys_of(document)
    kind = cells.folded(top.get("file_type", "technique-administration"))
    if kind != "technique-administration":
        cause = OTHER_FILE_TYPES.get(kind, "is not one that we know")
        raise InputError(
            f"file_type: {quoted(kind)} {cause}. Pass DeTT&CT's file of type technique-administration."
        )
    require_domain(top.get("domain"), attack)
    scale = given or Scale.parse("dettect")
    by_technique, notes = _scores(top.get("techniques"), scale)
    systems = sorted({name for scores in by_technique.values() for name in scores} - {EVERY_SYSTEM})
    if system and cells.folded(system) not in systems:
        raise InputError(
            f"no detection applies to {quoted(system)}. The systems are: {listed(systems) or 'all'}."
        )

    rows, uneven, partial = [], [], []
    for id_, scores in by_technique.items():
        if system:
            own = scores.get(cells.folded(system), scores.get(EVERY_SYSTEM, -1))
            scores = {EVERY_SYSTEM: own} if scores else {}
        if scores:
            rows.append(Row(id_, id_, weakest := min(scores.values())))
            if max(scores.values()) > max(weakest, 0):
                uneven.append(f"{id_} ({'; '.join(f'{name} {score:g}' for name, score in scores.items())})")
            elif weakest > 0 and EVERY_SYSTEM not in scores and len(scores) < len(systems):
                partial.append(f"{id_} ({'; '.join(scores)})")
    if not rows:
        raise InputError(
            "no technique has a detection score. Visibility says what is logged, not what alerts."
        )
    unscored = [id_ for id_, scores in by_technique.items() if not scores]
    # DeTT&CT passes no score down, so a sub-technique that it lists with none has no detection.
    rows += [Row(id_, id_, 0) for id_ in unscored if by_technique.get(parent_of(id_))]
    notes += [
        "DeTT&CT's visibility scores are not used: logging is not detection.",
        *note("Scores that differ by system, where the lowest counts; FILE#SYSTEM reads one system", uneven),
        *note("Scored for some systems only, and taken to matter only there", partial),
        *note("No detection score, so not counted", unscored),
    ]
    return Reading(rows, scale, notes)


def _scores(techniques: Any, scale: Scale) -> tuple[dict[str, dict[str, float]], list[str]]:
    """By technique and system, and notes."""
    if not isinstance(techniques, list):
        raise InputError("techniques: it must be a list, each item with a technique_id and a detection.")
    found: dict[str, list[tuple[str, float | None]]] = defaultdict(list)
    nameless = []
    with Problems() as problems:
        for index, item in enumerate(techniques):
            with problems.at(place := f"techniques[{index}]"):
                entry = keys_of(item)
                if not (written := str(entry.get("technique_id") or "").strip()):
                    raise InputError("it has no technique_id.")
                if not (ids := technique_ids_in(written)):
                    nameless.append(place)
                for id_ in ids:
                    with problems.at(f"{place} ({id_})"):
                        found[id_] += _detections(entry.get("detection"), scale)
    if nameless and not found:
        raise InputError("techniques: no item has a technique_id such as T1059.001.")
    by_technique: dict[str, dict[str, float]] = {}
    repeated = []
    for id_, detections in found.items():
        scores = by_technique[id_] = {}
        # Beside systems that have a score, one that has none is blind, and must not vanish.
        for name, score in detections if any(score is not None for _, score in detections) else ():
            if scores.setdefault(name, score or 0) != (score or 0):
                scores[name] = min(scores[name], score or 0)
                repeated.append(id_)
    return by_technique, [
        *note("Scores that disagree on one system, where the lowest counts", repeated),
        *note("Items with no technique ID, not used", nameless),
    ]


def _detections(detections: Any, scale: Scale) -> list[tuple[str, float | None]]:
    """Each system, with its newest score."""
    found = []
    for detection in map(keys_of, as_list(detections)):
        logbook = as_list(detection.get("score_logbook")) or [{"score": detection.get("score")}]
        dated = [
            (_date(entry.get("date")), _score(entry.get("score"), scale)) for entry in map(keys_of, logbook)
        ]
        # Of two on one date the first wins, as DeTT&CT adds new ones at the top.
        _, score = max(dated, key=lambda item: (item[0], item[1] is not None))
        names = [name for name in as_list(detection.get("applicable_to")) if name] or [EVERY_SYSTEM]
        found += [(cells.folded(name), score) for name in names]
    return found


def _score(written: Any, scale: Scale) -> float | None:
    if not cells.folded(written or ""):
        return None
    scale.check(score := cells.number("the score", written))
    return score


def _date(written: Any) -> datetime:
    if not cells.folded(written or ""):
        return datetime.min.replace(tzinfo=UTC)
    year_first = re.sub(
        r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)",
        lambda at: f"{at[1]}-{at[2]:0>2}-{at[3]:0>2}",
        str(written).strip(),
    )
    try:
        date = datetime.fromisoformat(year_first)
    except ValueError:
        raise InputError(f"the date is {quoted(written)}. Write it as in 2024-03-31.") from None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def as_list(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def keys_of(block: Any) -> dict[str, Any]:
    if not isinstance(block, dict):
        raise InputError(f"{quoted(block)} stands where a block of keys belongs. Check its indentation.")
    return {cells.folded(key): value for key, value in block.items()}
