"""A Navigator layer as a threat profile."""

import os
from collections.abc import Iterable
from pathlib import Path

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import StrPath, parse_json, read_text
from counterplay.formats.coverage.layer import Layer, parse_layers, rows_of
from counterplay.formats.coverage.reading import domain_of, note
from counterplay.knowledge.attack import ThreatLayer


def names_a_layer(threat: str) -> bool:
    return threat.casefold().endswith(".json") or os.path.isfile(threat)  # noqa: PTH113


def read_threats(names: Iterable[str]) -> list[str | ThreatLayer]:
    """Actors' names stay as they are."""
    return [read_threat(name) if names_a_layer(name) else name for name in names]


@checked
def read_threat(path: StrPath) -> ThreatLayer:
    """Read one actor, for `threats=`.

    Args:
        path: A Navigator layer. The actor uses the techniques that it marks, by a score above 0 or a colour.
    """
    with in_file(path):
        layers = parse_layers(parse_json(read_text(path)))
        techniques, notes = marked_techniques(layers)
    name = Path(path).name
    return ThreatLayer(
        id=name,
        name=name.removesuffix(".json"),
        techniques=techniques,
        domain=domain_of(layers[0].domain),
        notes=tuple(f"Threat {name}: {text}" for text in notes),
    )


def marked_techniques(layers: list[Layer]) -> tuple[tuple[str, ...], list[str]]:
    """With notes on what was passed over."""
    notes: list[str] = []
    found = [item for layer in layers for item in rows_of(layer, "", notes)[0]]
    marked = [row for row, entry in found if (entry.colour if entry.number is None else entry.number > 0)]
    # The Navigator also lists parents that were only unfolded, so a bare row counts only among bare rows.
    if not any(entry.colour or entry.number is not None for _, entry in found):
        marked = [row for row, _ in found]
    if not (techniques := dict.fromkeys(row.technique for row in marked)):
        raise InputError("the layer marks no technique. Give the threat's techniques a score or a colour.")
    notes += note(
        "Not marked, so not used", (row.technique for row, _ in found if row.technique not in techniques)
    )
    if len({row.score for row in marked}) > 1:
        notes.append("Its scores only mark techniques; they are no weights.")
    return tuple(techniques), notes
