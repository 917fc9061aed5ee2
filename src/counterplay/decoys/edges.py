"""A network's edges: one as a record, and all of them as columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, overload

import msgspec

from counterplay.core.arrays import Bools, Ints
from counterplay.core.columns import Column

NodeId = str | int
DetectionFrom = Literal["", "network", "coverage"]


class Edge(msgspec.Struct, frozen=True, gc=False):
    """A step that an attacker can take. Its fields are not checked until a game is played.

    Attributes:
        source: The ID of the node where the step starts.
        target: The ID of the node where it ends.
        directed: If false, the edge runs both ways, and one decoy covers both.
        detection: The chance that crossing it raises an alert, with no decoy.
        efficacy: The chance that a decoy on it raises an alert.
        allowed: Whether a decoy may go on it.
        technique: An ATT&CK ID, or several from which the attacker chooses.
        label: Words that tell parallel edges apart.
        cost: What a decoy on it, or on its site, costs under a budget. None counts as 1.
        site: A name that several edges share. One decoy covers all of them.
        deployed: Whether a decoy is on it already.
        decoy: What to deploy here, in words, with {source} and {target} for the names of its ends.
        detection_from: Where `detection` came from. Coverage leaves one from the "network" alone, even a 0.
            Misses go together on edges that have it from the "coverage", and are independent on others.
    """

    source: NodeId
    target: NodeId
    directed: bool = True
    detection: float = 0.0
    efficacy: float = 1.0
    allowed: bool = True
    technique: str = ""
    label: str = ""
    cost: float | None = None
    site: str = ""
    deployed: bool = False
    decoy: str = ""
    detection_from: DetectionFrom = ""


FIELDS = Edge.__struct_fields__
DEFAULTS = dict(zip(FIELDS[2:], Edge.__struct_defaults__, strict=True))


def stated_fields(edge: Edge) -> dict[str, Any]:
    """Those that differ from their defaults."""
    return {name: value for name, default in DEFAULTS.items() if (value := getattr(edge, name)) != default}


class EdgeColumns(Sequence[Edge]):
    """A column for each field of `Edge`. It acts as a tuple of edges, and makes each one when asked."""

    source: Column[NodeId]
    target: Column[NodeId]
    directed: Column[bool]
    detection: Column[float]
    efficacy: Column[float]
    allowed: Column[bool]
    technique: Column[str]
    label: Column[str]
    cost: Column[float | None]
    site: Column[str]
    deployed: Column[bool]
    decoy: Column[str]
    detection_from: Column[DetectionFrom]

    def __init__(self, source: Column[NodeId], target: Column[NodeId], **stated: Column[Any]) -> None:
        """The fields that are not `stated` take their defaults."""
        defaults = {name: Column.filled(value, len(source)) for name, value in DEFAULTS.items()}
        vars(self).update({"source": source, "target": target} | defaults | stated)

    @staticmethod
    def of(edges: Sequence[Edge]) -> EdgeColumns:
        fields = zip(*map(msgspec.structs.astuple, edges), strict=True) if edges else [()] * len(FIELDS)
        return EdgeColumns(**dict(zip(FIELDS, map(Column.of, fields), strict=True)))

    def replace(self, **changed: Column[Any]) -> EdgeColumns:
        return EdgeColumns(**(vars(self) | changed))

    def columns(self) -> Iterable[Column[Any]]:
        return vars(self).values()

    def take(self, rows: Ints | Bools) -> EdgeColumns:
        return EdgeColumns(**{name: column.take(rows) for name, column in vars(self).items()})

    def is_stated(self, field: str) -> Bools:
        """[edge]: whether `field` differs from its default."""
        column: Column[Any] = getattr(self, field)
        return column.mask(lambda value: value != DEFAULTS[field])

    def __len__(self) -> int:
        return len(self.source)

    @overload
    def __getitem__(self, at: int) -> Edge: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[Edge, ...]: ...
    def __getitem__(self, at: int | slice) -> Edge | tuple[Edge, ...]:
        if isinstance(at, slice):
            parts = (Column(each.values, each.codes[at]) for each in self.columns())
            return tuple(map(Edge, *parts, strict=True))
        return Edge(*[column[at] for column in self.columns()])

    def __iter__(self) -> Iterator[Edge]:
        for start in range(0, len(self), 2**14):  # In batches, so that few edges exist at once.
            yield from self[start : start + 2**14]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, EdgeColumns):
            return isinstance(other, tuple) and len(self) == len(other) and tuple(self) == other
        return len(self) == len(other) and not any(
            mine is not theirs and mine.beside(theirs).mask(lambda pair: pair[0] != pair[1]).any()
            for mine, theirs in zip(self.columns(), other.columns(), strict=True)
        )

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: Iterable[Edge]) -> tuple[Edge, ...]:
        return (*self, *other)

    def __radd__(self, other: Iterable[Edge]) -> tuple[Edge, ...]:
        return (*other, *self)

    def __repr__(self) -> str:
        return repr(tuple(self)) if len(self) <= 10 else f"({self[0]}, ... {len(self) - 1:,} more)"
