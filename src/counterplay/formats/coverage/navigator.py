"""ATT&CK Navigator layers as coverage."""

import re
from collections import defaultdict
from typing import Any

from msgspec.structs import replace

from counterplay.core.errors import InputError, Problems, listed
from counterplay.core.text import counted
from counterplay.formats.coverage.layer import Entry, Layer, Listed, parse_layers, rows_of
from counterplay.formats.coverage.layer_words import Words, lists_a_threat
from counterplay.formats.coverage.reading import (
    Reading,
    UnexplainedScores,
    domain_of,
    note,
    require_domain,
    scale_of_unexplained,
)
from counterplay.formats.tables import cells
from counterplay.knowledge.attack import Attack, parent_of
from counterplay.knowledge.coverage import Row
from counterplay.knowledge.scales import LEGEND_LEVELS, Scale

LEGEND_LABEL = re.compile(rf"(detect|protect|respond|mixed)\W+({'|'.join(LEGEND_LEVELS)})")
OUR_MARK = "Counterplay's scores are"  # how the description of a layer that we export starts


def read_layers(document: Any, given: Scale | None, attack: Attack) -> Reading:
    """A layer, or a list of layers taken together."""
    layers = parse_layers(document)
    rows: list[Row] = []
    scales: set[Scale] = set()
    notes = []
    for number, layer in enumerate(layers, 1):
        if domain_of(layer.domain) not in ("", attack.domain):
            notes.append(f"Layer {number} is not for {attack.domain}, and is not used.")
            continue
        found, disabled = rows_of(layer, f"layer {number}, " if len(layers) > 1 else "", notes)
        scale = _scale(layer, found, given, notes)
        rows += _settled(_scored(layer, found, scale, notes), disabled, scale, notes)
        scales.add(scale)
    if not scales:
        require_domain(layers[0].domain, attack)
    if len(scales) > 1:
        raise InputError(f"its layers have different scales ({listed(scales)}). Save one layer on its own.")
    if len(layers) > 1:
        notes.append(f"The file holds {len(layers)} layers, which are read as one.")
    if not rows:
        notes.append("The layer rates no technique, so nothing counts as detected.")
    return Reading(rows, scales.pop(), notes)


def _scale(layer: Layer, found: list[Listed], given: Scale | None, notes: list[str]) -> Scale:
    labels = layer.labels.values()
    if any(label.startswith("visibility score") for label in labels):
        cause = "this is a DeTT&CT visibility layer: it says what is logged, not what raises an alert."
        if not given:
            raise InputError(f"legendItems: {cause} Export the detection layer (dettect.py d -l).")
        notes.append(f"Read as detection on request, but {cause}")
    if given:
        return given
    if (layer.description or "").startswith(OUR_MARK):
        raise InputError("this layer is a result of Counterplay's, and its scores are not detections.")
    if re.search(r"sigma cli with score function count\b", cells.folded(layer.description)):
        return Scale.parse("count")
    if any(label.startswith("detection score") for label in labels) or any(
        _dettect_scores(entry) for _, entry in found
    ):
        return Scale.parse("dettect")
    if any(LEGEND_LABEL.fullmatch(label) for label in labels):
        return Scale.parse("legend")
    return _presence_if_stated(layer, [item for item in found if item.row.chance is None])


def _presence_if_stated(layer: Layer, found: list[Listed]) -> Scale:
    """Being listed means coverage only where the layer says so."""
    words = Words(layer)
    marked = [entry for row, entry in _present(found) if row.score]
    counting = [entry for entry in marked if not words.call_gap(entry)]
    is_one_colour = len({entry.colour for entry in counting}) == 1
    unstated = [entry for entry in counting if not words.call_covered(entry, is_one_colour=is_one_colour)]
    # These two are no UnexplainedScores, so that a scale which is meant for other files does not reach them.
    if unstated and lists_a_threat(layer):
        raise InputError(
            "this layer lists the techniques that a threat uses, not your detections. Pass it as `threats=`."
        )
    if marked and not counting:
        raise InputError("this layer lists gaps, and no detection. Pass a layer of what you do detect.")
    scale = scale_of_unexplained([row.score for row, _ in found if row.score is not None])
    if unstated:
        colours = sorted({entry.colour for entry in unstated} - {""})
        seen = f" The colours {listed(colours)} have no legend that we know." if len(colours) > 1 else ""
        raise UnexplainedScores(
            f"the layer does not say that the techniques which it marks are detected.{seen} If they all are, "
            "pass `scale='presence'`. Pass a threat's techniques with `threats=`; "
            "a list of gaps is no coverage."
        )
    return scale


def _scored(layer: Layer, found: list[Listed], scale: Scale, notes: list[str]) -> list[Listed]:
    """With the scores that colours, words and metadata give."""
    words, labels = Words(layer), layer.labels
    if scale.name == "legend":
        found = [Listed(replace(row, score=_legend_level(entry, labels)), entry) for row, entry in found]
    elif scale.name == "presence":
        found = _present(found)
    scored, gaps = [], []
    scores: list[float | None]
    with Problems() as problems:
        for row, entry in found:
            with problems.at(row.place):
                if row.chance is not None:
                    scores = [None]
                elif by_system := _dettect_scores(entry):
                    # The layer's own score leaves out the systems that are blind.
                    scores = [*map(_dettect_score, by_system), *[row.score] * (row.score is not None)]
                elif (row.score is None or scale.name == "presence") and words.call_gap(entry):
                    scores = [0.0]
                    gaps.append(row.technique)
                else:
                    scores = [row.score]
                scored += [Listed(replace(row, score=score), entry) for score in scores]
    notes += note("Gaps by the legend or by a remark, so not detected", gaps)
    return scored


def _settled(found: list[Listed], disabled: list[Row], scale: Scale, notes: list[str]) -> list[Row]:
    """The rated rows, and a 0 for each row that is off or empty but would take another's value."""
    rated, unrated, tactics = [], [], defaultdict[str, set[str]](set)
    for row, entry in found:
        if row.score is None and row.chance is None:
            unrated.append(Listed(row, entry))
        else:
            rated.append(row)
            tactics[row.technique].add(cells.folded(entry.tactic or ""))
    if found and not rated:
        raise InputError(f"none of its {counted(len(found), 'row')} has a score on the scale {scale.name}.")
    zeros = [row for row in disabled if row.technique in tactics or parent_of(row.technique) in tactics]
    zeros += [
        row
        for row, entry in unrated
        if entry.tactic
        and row.technique in tactics
        and tactics[row.technique].isdisjoint(("", cells.folded(entry.tactic)))
    ]
    notes += note(
        "Listed with no score, so read as unlisted",
        (row.technique for row, _ in unrated if row.technique not in tactics),
    )
    return rated + [replace(row, score=0.0) for row in zeros]


def _present(found: list[Listed]) -> list[Listed]:
    """An unscored row counts if it is coloured like the rows that do."""
    if scored := [(row.score, entry.colour) for row, entry in found if row.score is not None]:
        counting = {colour for score, colour in scored if score > 0} - {""}
    else:
        counting = {entry.colour for _, entry in found} - {""} or {""}
    return [
        Listed(replace(row, score=1.0), entry)
        if row.score is None and row.chance is None and entry.colour in counting
        else Listed(row, entry)
        for row, entry in found
    ]


def _dettect_scores(entry: Entry) -> list[str]:
    """One for each group of systems."""
    return entry.metadata_values("detection score") if entry.metadata_values("applicable to") else []


def _dettect_score(text: str) -> float:
    """DeTT&CT writes -1 for no detection, and None for no score."""
    return 0.0 if text in ("-1", "none") else cells.number("the detection score", text)


def _legend_level(entry: Entry, labels: dict[str, str]) -> float | None:
    label = LEGEND_LABEL.fullmatch(labels.get(entry.colour, ""))
    if not label:
        return None
    ratings = [(label[1], label[2])]
    if label[1] == "mixed":  # The metadata holds the rating of each category.
        ratings = list(zip(entry.metadata_values("category"), entry.metadata_values("value"), strict=False))
    levels = [level for category, level in ratings if category == "detect" and level in LEGEND_LEVELS]
    return max((LEGEND_LEVELS.index(level) + 1 for level in levels), default=0)
