"""What a reader finds in a file: nodes and edges with their attributes as written, and the edges' ways."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from counterplay.core.arrays import Bools
from counterplay.core.columns import Column
from counterplay.core.errors import InputError, Problems, listed
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import column_key

ENDS = ("source", "target")
NODE_KEYS = ("id", "role", "value", "weight", "label", "name", "alias")
EDGE_KEYS = (*ENDS, "detection", "efficacy", "allowed", "technique", "cost", "site", "deployed")
AN_OBJECT = object()

NO_HEAD = "none"
# yEd's other heads, such as diamonds, circles and crow's feet, point nowhere.
POINTED = ("standard", "delta", "white_delta", "plain", "short", "concave", "convex")

Pairs = tuple[tuple[str, str], ...]
Heads = tuple[str, str]  # at the source and at the target


class Item(NamedTuple):
    place: str
    attributes: Mapping[str, Any]


class Links(NamedTuple):
    """Edges in columns, as there may be millions. Every value is hashable, and None where it is absent."""

    sources: Column[Any]
    targets: Column[Any]
    directed: Bools
    attributes: list[tuple[str, Column[Any]]]
    rest: Column[Pairs]  # attributes that play no part, and have no column of their own
    place: Callable[[int], str]

    def names(self) -> set[Any]:
        return self.sources.distinct() | self.targets.distinct()


class Items(NamedTuple):
    nodes: list[Item]
    links: Links
    notes: list[str]
    nodes_are_declared: bool = True
    edges_may_repeat: bool = False  # Otherwise an edge that is listed twice, alike in every way, is one edge.


def plain(value: Any) -> Any:
    return AN_OBJECT if type(value) is dict else str(value) if type(value) in (list, bool) else value


def is_given(value: object) -> bool:
    """Only what is absent or empty takes a default."""
    return value is not None and bool(str(value).strip())


def tidy(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {column_key(str(key)): value for key, value in attributes.items() if is_given(value)}


def links_of(
    edges: Sequence[Mapping[str, Any]], directed: bool | list[bool], place: Callable[[int], str]
) -> Links:
    """From a mapping for each edge, with its `source` and `target`."""
    edges = [edge if "source" in edge and "target" in edge else tidy(edge) for edge in edges]
    sources, targets = (_column([edge.get(end, "") for edge in edges], plain).mapped(plain) for end in ENDS)
    keys = [key for key in dict.fromkeys(chain.from_iterable(edges)) if key not in ENDS]
    used = [key for key in keys if column_key(str(key)) in EDGE_KEYS or cells.folded(key) == "directed"]
    spellings = Counter(column_key(str(key)) for key in used)

    def values_of(key: str) -> list[Any]:
        """Where one edge spells an attribute in two ways, the later counts."""
        if spellings[tidy_key := column_key(str(key))] > 1:
            return [tidy(edge).get(tidy_key) for edge in edges]
        return [edge.get(key) for edge in edges]

    attributes = [(key, _column(values_of(key), str)) for key in used]
    # The others share one column, since each edge could have attributes of its own.
    rest: Column[Pairs] = Column.filled((), len(edges))
    known = {*ENDS, *used}
    if len(used) < len(keys):
        rest = Column.of([_pairs(edge, known) for edge in edges])
    return Links(sources, targets, np.full(len(edges), directed), attributes, rest, place)


def _pairs(edge: Mapping[str, Any], known: set[str]) -> Pairs:
    return tuple((key, str(value)) for key, value in edge.items() if key not in known and value is not None)


def _column(values: list[Any], stand_in: Callable[[Any], Hashable]) -> Column[Any]:
    try:
        return Column.of(values)
    except TypeError:  # Lists and objects cannot be hashed.
        return Column.of(
            [value if isinstance(value, str | int | float | None) else stand_in(value) for value in values]
        )


class ColumnReader:
    """Reads each distinct value once, and remembers which rows hold one that it could not read."""

    def __init__(self) -> None:
        self._failures: list[Column[InputError | None]] = []

    def read[V](self, column: Column[Any], read: Callable[[Any], V], instead: V) -> Column[V]:
        values, errors = [], dict[int, InputError]()
        for value in column.values:
            try:
                values.append(read(value))
            except InputError as error:
                errors[len(values)] = error
                values.append(instead)
        if errors:
            self._failures.append(Column(list(map(errors.get, range(len(values)))), column.codes))
        return Column(values, column.codes)

    def failures(self, once_for: Sequence[Column[Any]] | None = None) -> Iterator[tuple[int, str]]:
        """Each bad row, with its first cause. Of rows that are alike in `once_for`, only the first."""
        seen = set()
        for row in np.flatnonzero(sum(errors.mask() for errors in self._failures)).tolist():
            if (key := row if once_for is None else tuple(column[row] for column in once_for)) not in seen:
                seen.add(key)
                yield row, next(error for errors in self._failures if (error := errors[row])).problems[0]


def directed_as_stated(items: Items, drawn: dict[int, Heads]) -> Items:
    """`drawn` has arrowheads by edge. In doubt an edge runs both ways, so that no route is lost."""
    links = _following_attributes(items.links)
    turned, two_way = list[int](), list[int]()
    for at, (tail, head) in drawn.items():
        if links.directed[at] and not tail == NO_HEAD != head:
            (turned if head == NO_HEAD and tail in POINTED else two_way).append(at)
    for what, which in (
        ("drawn from target to source, and read as drawn", turned),
        ("drawn with no single direction, so they run both ways", two_way),
    ):
        if which:
            items.notes.append(f"Edges that are {what}: {listed(map(links.place, which))}.")
    links.directed[two_way] = False
    rows, (sources, targets) = np.array(turned, np.int64), links[:2]
    sources, targets = sources.overlaid(rows, targets.take(rows)), targets.overlaid(rows, sources.take(rows))
    return items._replace(links=links._replace(sources=sources, targets=targets))


def _following_attributes(links: Links) -> Links:
    """An edge's own `directed` outweighs the graph's, as Gephi writes a mixed graph."""
    reader, others = ColumnReader(), []
    is_stated, is_two_way = np.zeros((2, len(links.directed)), np.bool_)
    for key, column in links.attributes:
        if cells.folded(key) != "directed":
            others.append((key, column))
            continue
        ways = reader.read(
            column, lambda way: None if way in (None, "") else cells.yes_or_no("directed", way), None
        )
        is_stated |= ways.mask(lambda way: way is not None)
        is_two_way |= ways.mask(lambda way: way is False)
    with Problems() as problems:
        for row, cause in reader.failures([links.rest, *(column for _, column in links.attributes)]):
            problems.add(links.place(row), cause)
    return links._replace(directed=np.where(is_stated, ~is_two_way, links.directed), attributes=others)
