"""The geometry of the network drawing."""

import re
import textwrap
from typing import NamedTuple

import numpy as np

from counterplay.assess.results import NetworkView, ViewEdge
from counterplay.core.text import amount
from counterplay.decoys.network import Node
from counterplay.report.layout import lay_out, svg_path

LETTER_WIDTH, LINE_HEIGHT, PADDING = 7.0, 14, 12
LINE_LETTERS, WIDER_CAPITAL = 16, 0.3
PAGE_WIDTH = 1080
BADGE_SIZE = (40, 19)


class Box(NamedTuple):
    node: Node
    lines: list[str]
    x: float
    y: float
    width: float
    height: float


class Curve(NamedTuple):
    edge: ViewEdge
    path: str
    badge: tuple[float, float]  # where its chance of a decoy, or its number of steps, is written
    hint: str


class Drawing(NamedTuple):
    width: float
    height: float
    boxes: list[Box]
    curves: list[Curve]


def draw_network(view: NetworkView) -> Drawing:
    """Left to right, unless top to bottom needs less shrinking to fit the page."""
    across = _lay_out(view, "LR")
    if across.width <= 1.25 * PAGE_WIDTH:
        return across
    return min(across, _lay_out(view, "TB"), key=lambda drawing: drawing.width)


def _label(node: Node) -> list[str]:
    # A directory's names are long words, which read best broken before their domain.
    name = (
        node.name
        if len(node.name) <= LINE_LETTERS
        else re.sub(r"(?<=\S)(?=@|\.[^.]+\.[^.]+$)", " ", node.name, count=1)
    )
    lines = textwrap.wrap(name, LINE_LETTERS, max_lines=3, placeholder="\u2026")
    return [*lines, f"worth {amount(node.value)}"] if node.is_target else lines


def _width(line: str) -> float:
    return LETTER_WIDTH * (len(line) + WIDER_CAPITAL * sum(map(str.isupper, line)))


def _lay_out(view: NetworkView, direction: str) -> Drawing:
    number = {node.id: position for position, node in enumerate(view.nodes)}
    names = {node.id: node.name for node in view.nodes}
    labels = [_label(node) for node in view.nodes]
    sizes = [
        (max(map(_width, ["four", *lines])) + PADDING, len(lines) * LINE_HEIGHT + PADDING) for lines in labels
    ]
    links = [(number[item.edge.source], number[item.edge.target]) for item in view.edges]
    entries = [number[node.id] for node in view.nodes if node.is_entry]
    layout = lay_out(sizes, links, entries, rankdir=direction, nodesep=0.32, ranksep=0.8)
    boxes = [Box(node, labels[at], *layout.centres[at], *sizes[at]) for at, node in enumerate(view.nodes)]
    curves: list[Curve] = []
    for item, points in zip(view.edges, layout.curves, strict=True):
        hint = f"{names[item.edge.source]} to {names[item.edge.target]} {item.edge.technique}".strip()
        badge = _free_spot(
            points,
            [
                curve.badge
                for curve in curves
                if curve.edge.coverage or curve.edge.in_place or curve.edge.steps > 1
            ],
        )
        curves.append(Curve(item, svg_path(points), badge, hint))
    return Drawing(layout.width, layout.height, boxes, sorted(curves, key=lambda curve: curve.edge.coverage))


def _free_spot(points: list[tuple[float, float]], taken: list[tuple[float, float]]) -> tuple[float, float]:
    """The point of a chain of cubic Bezier curves that is nearest its middle and clear of other badges."""
    t = np.linspace(0, 1, 20)[:, None]
    blend = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    spots = np.vstack([blend @ points[first : first + 4] for first in range(0, len(points) - 1, 3)])
    travelled = np.append(0, np.linalg.norm(np.diff(spots, axis=0), axis=1).cumsum())
    clashes = (np.abs(spots[:, None] - np.reshape(taken, (-1, 2))) < BADGE_SIZE).all(axis=2).any(axis=1)
    x, y = spots[np.lexsort((np.abs(travelled - travelled[-1] / 2), clashes))[0]].round(1).tolist()
    return x, y
