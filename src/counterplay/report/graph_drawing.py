"""The geometry of the synthetic attack graphs."""

import textwrap
from typing import NamedTuple

from counterplay.assess.results import Assessment
from counterplay.core.text import percent
from counterplay.graphs.results import SyntheticGraph
from counterplay.report.layout import lay_out, svg_path

BOX_WIDTH, LETTERS, LINE_HEIGHT, PADDING = 128, 20, 14, 12


class Step(NamedTuple):
    detection: float
    lines: list[str]
    x: float
    y: float
    width: float
    height: float


class GraphDrawing(NamedTuple):
    detection: float
    width: float
    height: float
    boxes: list[Step]
    paths: list[str]


def draw_synthetic(assessment: Assessment) -> list[GraphDrawing]:
    if not assessment.synthetic:
        return []
    names = assessment.synthetic.names | {stage.key: stage.name for stage in assessment.chains.stages}
    return [_draw(graph, names, assessment.coverage.detection) for graph in assessment.synthetic.graphs]


def _draw(graph: SyntheticGraph, names: dict[str, str], detection: dict[str, float]) -> GraphDrawing:
    chances = [detection[node.technique] for node in graph.nodes]
    labels = [
        [
            names.get(node.tactic, node.tactic),
            *textwrap.wrap(names[node.technique], LETTERS),
            f"{node.technique}, {percent(chance)}",
        ]
        for node, chance in zip(graph.nodes, chances, strict=True)
    ]
    sizes = [(BOX_WIDTH, len(lines) * LINE_HEIGHT + PADDING) for lines in labels]
    layout = lay_out(sizes, graph.edges, [0], rankdir="LR", nodesep=0.15, ranksep=0.3)
    boxes = [Step(chances[at], labels[at], *layout.centres[at], *sizes[at]) for at in range(len(labels))]
    return GraphDrawing(graph.detection, layout.width, layout.height, boxes, [*map(svg_path, layout.curves)])
