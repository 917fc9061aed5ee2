"""The geometry of the page's line charts. The template draws them, so they follow the page's theme."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from counterplay.assess.results import Decoys
from counterplay.chains.results import FixPlan, Ranking
from counterplay.core.text import amount, counted, rough

LEFT, RIGHT, TOP, BOTTOM = 72, 44, 14, 48


class Point(NamedTuple):
    x: float
    y: float
    low: float  # where its error bar ends
    hint: str


class Chart(NamedTuple):
    title: str
    width: int
    height: int
    x_title: str
    x_ticks: list[tuple[float, list[str]]]
    y_ticks: list[tuple[float, str]]
    lines: list[list[Point]]


def reach_chart(ranking: Ranking) -> Chart:
    """On a log scale where the late stages would otherwise all lie on the axis."""
    names = ["Start", *(stage.name for stage in ranking.stages)]
    least = min(level.still_unseen[-1] for level in ranking.reach)
    decades = math.ceil(-math.log10(least)) if 0 < least < 0.01 else 0

    def height(share: float) -> float:
        return decades + math.log10(share) if decades else share

    lines = [
        [
            Point(x, height(y), height(y), f"{names[x]}: {rough(y)}")
            for x, y in enumerate([1.0, *level.still_unseen])
        ]
        for level in ranking.reach
    ]
    title = f"Share of attacks still unseen after each stage{' (log scale)' if decades else ''}"
    label = (lambda y: _as_percent(10 ** (y - decades))) if decades else _as_percent
    y_steps = [float(y) for y in range(decades, -1, -math.ceil(decades / 8))][::-1] if decades else None
    return _fitted(title, (1080, 300), "", list(enumerate(names)), lines, label, y_steps)


def returns_chart(plan: FixPlan) -> Chart:
    points = [Point(0, plan.unseen_before, plan.unseen_before, "Today")]
    for pick in plan.picks:
        hint = f"{pick.technique}: {rough(pick.unseen_after)}"
        points.append(Point(points[-1].x + pick.effort, pick.unseen_after, pick.unseen_after, hint))
    by_count = all(pick.effort == 1 for pick in plan.picks)
    ticks = [(x, f"{x:g}") for x in _round_steps(points[-1].x, 10, least=1) if x <= points[-1].x]
    x_title = "Detections added" if by_count else "Effort spent"
    return _fitted("Unseen attacks as the fixes go in", (760, 240), x_title, ticks, [points], _as_percent)


def loss_chart(decoys: Decoys) -> Chart:
    points = [
        Point(at.decoys, at.value, at.value - at.gap, f"{counted(at.decoys, 'decoy')}: {amount(at.value)}")
        for at in decoys.curve
    ]
    ticks = [(at.decoys, str(at.decoys)) for at in decoys.curve]
    return _fitted(
        "Expected loss against the number of decoys", (540, 260), "Decoys", ticks, [points], amount
    )


def _as_percent(chance: float) -> str:
    return f"{100 * chance:.3g}%"


def _round_steps(top: float, most: int, least: float = 0.0) -> list[float]:
    """0, and then steps of 1, 2 or 5 times a power of ten until `top` is passed."""
    top = max(top, least) if top > 1e-200 else 1.0
    power = 10 ** math.floor(math.log10(top / most))
    step = max(next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= top), least)
    return [step * count for count in range(math.ceil(top / step - 1e-9) + 1)]


def _fitted(
    title: str,
    size: tuple[int, int],
    x_title: str,
    x_ticks: Sequence[tuple[float, str]],
    lines: list[list[Point]],
    y_label: Callable[[float], str],
    y_steps: list[float] | None = None,
) -> Chart:
    width, height = size
    y_steps = y_steps or _round_steps(max(point.y for line in lines for point in line), 5)
    x_top = max(point.x for line in lines for point in line) or 1

    def across(x: float) -> float:
        return round(LEFT + x / x_top * (width - LEFT - RIGHT), 1)

    def down(y: float) -> float:
        return round(height - BOTTOM - y / y_steps[-1] * (height - TOP - BOTTOM), 1)

    return Chart(
        title,
        width,
        height,
        x_title,
        [(across(x), textwrap.wrap(label, 12)) for x, label in x_ticks],
        [(down(y), y_label(y)) for y in y_steps],
        [[Point(across(p.x), down(p.y), down(p.low), p.hint) for p in line] for line in lines],
    )
