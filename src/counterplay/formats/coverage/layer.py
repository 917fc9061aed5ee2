"""An ATT&CK Navigator layer's structure, from format 1.0 to 4.5."""

import re
from typing import Any, NamedTuple

import msgspec

from counterplay.core.errors import InputError, Problems
from counterplay.core.io.files import convert
from counterplay.formats.coverage.reading import note
from counterplay.formats.kinds import but_it_is
from counterplay.formats.tables import cells
from counterplay.knowledge.attack import technique_ids_in
from counterplay.knowledge.coverage import Row

STATED_CHANCE = re.compile(r"[0-9.,]+ ?%|0?[.,][0-9]+|0")


class _Metadata(msgspec.Struct):
    name: Any = None
    value: Any = None


class Entry(msgspec.Struct, rename={"technique": "techniqueID"}):
    technique: str | None = None
    tactic: Any = None
    score: float | str | None = None
    color: str | None = None
    comment: Any = None
    enabled: Any = None
    metadata: list[_Metadata] | None = None

    @property
    def colour(self) -> str:
        return _colour(self.color)

    @property
    def number(self) -> float | None:
        """A word such as "none" is refused: with no score, a row may count by its colour or its parent."""
        is_scored = self.score is not None and cells.folded(self.score)
        return cells.number("the score", self.score) if is_scored else None

    def metadata_values(self, *names: str) -> list[str]:
        return [
            cells.folded(item.value)
            for item in self.metadata or ()
            # Older releases of DeTT&CT start each name with a dash.
            if cells.folded(item.name).lstrip("-") in names and item.value not in (None, "")
        ]


class _LegendItem(msgspec.Struct):
    label: str | None = None
    color: str | None = None


class Layer(msgspec.Struct, rename={"legend": "legendItems"}):
    techniques: list[Entry | None] | None = None
    name: Any = None
    description: str | None = None
    domain: str | None = None
    legend: list[_LegendItem] | None = None

    @property
    def labels(self) -> dict[str, str]:
        """By colour."""
        return {_colour(item.color): cells.folded(item.label or "") for item in self.legend or ()}


class Listed(NamedTuple):
    row: Row
    entry: Entry


def parse_layers(document: Any) -> list[Layer]:
    documents = document if isinstance(document, list) else [document]
    if not documents or not all(isinstance(item, dict) and "techniques" in item for item in documents):
        raise InputError(f"this is not a Navigator layer{but_it_is(document)}: it has no `techniques`.")
    return [convert(item, Layer) for item in documents]


def rows_of(layer: Layer, prefix: str, notes: list[str]) -> tuple[list[Listed], list[Row]]:
    """Those that are enabled, and those that are not."""
    enabled: list[Listed] = []
    disabled: list[Row] = []
    nameless = []
    with Problems() as problems:
        for index, entry in enumerate(layer.techniques or ()):
            place = f"{prefix}techniques[{index}]"
            if entry is None or not (ids := technique_ids_in(entry.technique or "")):
                nameless.append(place)
                continue
            with problems.at(place := f"{place} ({ids[0]})"):
                if entry.enabled is None or cells.yes_or_no("enabled", entry.enabled):
                    enabled += [Listed(_row(place, id_, entry), entry) for id_ in ids]
                else:
                    disabled += [Row(place, id_) for id_ in ids]
    if nameless and not enabled and not disabled:
        raise InputError(f"{prefix}techniques: no row has a `techniqueID` such as T1059.001.")
    notes += note("Disabled in the layer, so not counted", (row.technique for row in disabled))
    notes += note("Rows with no technique ID, not used", nameless)
    return enabled, disabled


def _row(place: str, technique: str, entry: Entry) -> Row:
    stated = [value for value in entry.metadata_values("detection") if STATED_CHANCE.fullmatch(value)]
    if stated := stated or [str(entry.score)] * cells.is_percentage(entry.score):
        return Row(place, technique, chance=min(cells.chance("detection", value) for value in stated))
    return Row(place, technique, entry.number)


def _colour(text: str | None) -> str:
    colour = cells.folded(text or "")[:7]  # Newer layers add an alpha channel.
    return re.sub(r"^#(\w)(\w)(\w)\w?$", r"#\1\1\2\2\3\3", colour)
