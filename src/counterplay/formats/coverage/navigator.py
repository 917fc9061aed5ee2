"""ATT&CK Navigator layers, from format 1.0 to 4.5."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.files import convert
from counterplay.core.text import counted
from counterplay.formats import cells
from counterplay.formats.coverage.reading import Reading, domain_of, note, require_domain
from counterplay.formats.coverage.scale_choice import UnexplainedScores, scale_of_unexplained
from counterplay.formats.kinds import but_it_is
from counterplay.knowledge.attack import Attack, technique_ids_in
from counterplay.knowledge.coverage import Row
from counterplay.knowledge.scales import LEGEND_LEVELS, Scale

LEGEND_LABEL = re.compile(rf"(detect|protect|respond|mixed)\W+({'|'.join(LEGEND_LEVELS)})")
OUR_MARK = "Counterplay's scores are"  # how the description of a layer that we export starts
STATED_CHANCE = re.compile(r"[0-9.,]+ ?%|0?[.,][0-9]+")
GAP_LABEL = re.compile(
    r"(.*\W)?(none|gaps?|missing|planned|to ?do"
    r"|(no|not|un)[ -]?(cover|detect|rule|implement|alert|monitor)\w*)\b.*"
)


class _Metadata(msgspec.Struct):
    name: Any = None
    value: Any = None


class _Entry(msgspec.Struct, rename={"technique": "techniqueID"}):
    technique: str | None = None
    score: float | str | None = None
    color: str | None = None
    enabled: Any = None
    metadata: list[_Metadata] | None = None

    @property
    def colour(self) -> str:
        return _colour(self.color)

    def metadata_values(self, name: str) -> list[str]:
        return [cells.folded(item.value) for item in self.metadata or () if cells.folded(item.name) == name]


class _LegendItem(msgspec.Struct):
    label: str | None = None
    color: str | None = None


class _Layer(msgspec.Struct, rename={"legend": "legendItems"}):
    techniques: list[_Entry | None] | None = None
    description: str | None = None
    domain: str | None = None
    legend: list[_LegendItem] | None = None

    @property
    def labels(self) -> dict[str, str]:
        return {_colour(item.color): cells.folded(item.label) for item in self.legend or ()}


# A row, with the entry that it came from.
_Found = list[tuple[Row, _Entry]]


def parse_layers(document: Any) -> list[_Layer]:
    documents = document if isinstance(document, list) else [document]
    if not documents or not all(isinstance(item, dict) and "techniques" in item for item in documents):
        raise InputError(f"this is not a Navigator layer{but_it_is(document)}: it has no `techniques`.")
    return [convert(item, _Layer) for item in documents]


def read_layers(document: Any, given: Scale | None, attack: Attack) -> Reading:
    """A layer, or a list of layers taken together."""
    layers = parse_layers(document)
    rows: list[Row] = []
    scales: set[Scale] = set()
    notes = []
    for number, layer in enumerate(layers, 1):
        if domain_of(layer.domain) not in ("", attack.domain):
            notes.append(f"Layer {number} is for {quoted(layer.domain)} and is not used.")
            continue
        found = enabled_rows(layer, f"layer {number}, " if len(layers) > 1 else "", notes)
        scale = _scale(layer, found, given, notes)
        rows += _scored(layer, found, scale, notes)
        scales.add(scale)
    if not scales:
        require_domain(layers[0].domain, attack)
    if len(scales) > 1:
        raise InputError(f"its layers have different scales ({listed(scales)}). Save one layer on its own.")
    if len(layers) > 1:
        notes.append(f"The file holds {len(layers)} layers; each technique takes its highest score in them.")
    if not rows:
        notes.append("The layer rates no technique, so nothing counts as detected.")
    return Reading(rows, scales.pop(), notes)


def _colour(text: str | None) -> str:
    return cells.folded(text or "")[:7]  # Newer layers add an alpha channel.


def enabled_rows(layer: _Layer, prefix: str, notes: list[str]) -> _Found:
    found: _Found = []
    disabled, nameless = [], []
    with Problems() as problems:
        for index, entry in enumerate(layer.techniques or ()):
            place = f"{prefix}techniques[{index}]"
            if entry is None or not (written := (entry.technique or "").strip()):
                nameless.append(place)
                continue
            with problems.at(place := f"{place} ({written[:20]})"):
                if cells.is_blank(entry.enabled) or cells.yes_or_no("enabled", entry.enabled):
                    ids = technique_ids_in(written) or [written]
                    found += [(_row(place, id_, entry), entry) for id_ in ids]
                else:
                    disabled.append(written)
    if nameless and not found and not disabled:
        raise InputError(f"{prefix}techniques: no row has a `techniqueID`.")
    notes += note("Disabled in the layer, so read as unlisted", disabled)
    notes += note("Rows with no technique ID, not used", nameless)
    return found


def _row(place: str, technique: str, entry: _Entry) -> Row:
    stated = [value for value in entry.metadata_values("detection") if STATED_CHANCE.fullmatch(value)]
    stated += [str(entry.score)] if cells.is_percentage(entry.score) else []
    if stated:
        return Row(place, technique, chance=max(cells.chance("detection", value) for value in stated))
    return Row(
        place, technique, None if cells.is_blank(entry.score) else cells.number("the score", entry.score)
    )


def _scale(layer: _Layer, found: _Found, given: Scale | None, notes: list[str]) -> Scale:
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
    if any(label.startswith("detection score") for label in labels):
        return Scale.parse("dettect")
    if any(LEGEND_LABEL.fullmatch(label) for label in labels):
        return Scale.parse("legend")
    scores = [row.score for row, _ in found if row.score is not None]
    colours = {entry.colour for row, entry in found if row.chance is None}
    if not scores and (len(colours - {""}) > 1 or colours == {""}):
        seen = (
            f"it has no scores, and the colours {listed(sorted(colours - {''}))} have no legend that we know"
        )
        raise UnexplainedScores(
            f"{'it has no scores and no colours' if colours == {''} else seen}. Give the rows scores, "
            "or pass --scale presence to count every marked technique alike."
        )
    return scale_of_unexplained(scores)


def _scored(layer: _Layer, found: _Found, scale: Scale, notes: list[str]) -> list[Row]:
    """The rows, with a score for those that the scale reads by colour."""
    rows = [row for row, _ in found]
    if scale.name == "legend":
        labels = layer.labels
        rows = [msgspec.structs.replace(row, score=_legend_level(entry, labels)) for row, entry in found]
    elif scale.name == "presence":
        gaps = {colour for colour, label in layer.labels.items() if colour and GAP_LABEL.fullmatch(label)}
        rows = list(_present_by_colour(found, gaps))
        notes += note(
            "Gaps by the legend, so not detected",
            [row.technique for row, entry in found if entry.colour in gaps],
        )
    rated = [row for row in rows if row.score is not None or row.chance is not None]
    if rows and not rated:
        raise InputError(f"none of its {counted(len(rows), 'row')} has a score on the scale {scale.name}.")
    rated_ids = {row.technique for row in rated}
    notes += note(
        "Listed with no score, so read as unlisted",
        [r.technique for r in rows if r.technique not in rated_ids],
    )
    return rated


def _present_by_colour(found: _Found, gaps: set[str]) -> Iterator[Row]:
    """An unscored row counts if it is coloured like the rows that do."""
    scored = [(row.score, entry.colour) for row, entry in found if row.score is not None]
    if scored:
        counting = {colour for score, colour in scored if score > 0} - {""}
    else:
        counting = {entry.colour for _, entry in found} - {""} or {""}
    for row, entry in found:
        if entry.colour in gaps:
            yield msgspec.structs.replace(row, score=0.0)
        elif row.score is None and row.chance is None and entry.colour in counting:
            yield msgspec.structs.replace(row, score=1.0)
        else:
            yield row


def _legend_level(entry: _Entry, labels: dict[str, str]) -> float | None:
    label = LEGEND_LABEL.fullmatch(labels.get(entry.colour, ""))
    if not label:
        return None
    ratings = [(label[1], label[2])]
    if label[1] == "mixed":  # The metadata holds the rating of each category.
        ratings = list(zip(entry.metadata_values("category"), entry.metadata_values("value"), strict=False))
    levels = [level for category, level in ratings if category == "detect" and level in LEGEND_LEVELS]
    return max((LEGEND_LEVELS.index(level) + 1 for level in levels), default=0)
