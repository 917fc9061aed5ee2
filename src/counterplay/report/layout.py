"""Graph layout by Graphviz, which gets only sizes and numbers and never a user's text."""

from collections.abc import Sequence
from typing import NamedTuple

import pygraphviz

POINTS_AN_INCH = 72

Point = tuple[float, float]


class Layout(NamedTuple):
    """In points, from the top left."""

    width: float
    height: float
    centres: list[Point]
    curves: list[list[Point]]  # the control points of a chain of cubic Bezier curves


def lay_out(
    sizes: Sequence[Point], links: Sequence[tuple[int, int]], first: Sequence[int], **spacing: str | float
) -> Layout:
    """Boxes of `sizes` in ranks along `links`, with the boxes of `first` in the first rank."""
    graph = pygraphviz.AGraph(directed=True, strict=False, **spacing)
    for number, size in enumerate(sizes):
        width, height = (side / POINTS_AN_INCH for side in size)
        graph.add_node(number, shape="box", label="", fixedsize=True, width=width, height=height)
    graph.add_subgraph(list(first), rank="min")
    for key, (source, target) in enumerate(links):
        graph.add_edge(source, target, key=str(key), dir="none")
    graph.layout("dot")
    _, _, width, height = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.split(","))
        return round(x, 1), round(height - y, 1)

    edges = (graph.get_edge(*link, key=str(key)) for key, link in enumerate(links))
    centres = [point(graph.get_node(number).attr["pos"]) for number in range(len(sizes))]
    return Layout(width, height, centres, [[*map(point, edge.attr["pos"].split())] for edge in edges])


def svg_path(curve: list[Point]) -> str:
    start, *controls = (f"{x},{y}" for x, y in curve)
    return f"M{start} C{' '.join(controls)}"
