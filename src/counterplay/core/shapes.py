"""Fit a caller's value to a type hint: take what is plainly meant, and refuse the rest with the mend.

One item stands for a list of one, any iterable for a tuple, and 1e6 for a whole number. Ranges and choices
are left to the code that knows them, and a kind of hint that is unknown here lets anything pass.
"""

import os
import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pkgutil import resolve_name
from types import NoneType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_protocol_members,
    is_protocol,
)

from counterplay.core.errors import InputError, quoted

SHORT = reprlib.Repr(maxstring=80, maxother=80)
WORDS: dict[object, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    NoneType: "None",
    os.PathLike: "a path",
    Callable: "a function",
}
# What gives each record, by its name. Engines read no files, so a path cannot stand for one.
MADE_BY = {
    "Assessment": "`read_assessment(path)` or `run_assessment`",
    "Attack": "`read_attack(path)`",
    "AttackGraph": "`generate_graphs(coverage).graphs`",
    "Capec": "`read_capec(path)`",
    "Checkpoints": "`learn.CheckpointFile(path)`",
    "Coverage": "`read_coverage(path)` or `coverage_from_scores(mapping)`",
    "DecoyGames": "`learn.read_decoy_games(path)` or `learn.decoy_games`",
    "DecoyModel": "`learn.read_decoy_model(path)`",
    "GraphModel": "`learn.read_graph_model(path)`",
    "Incident": "`learn.read_flows(paths)`",
    "IntrusionSet": "`read_intrusions(path)`",
    "Net": "`read_net(path)`",
    "Network": "`read_network(path)` or `network_from_networkx(graph)`",
    "OwnDecoys": "`decoys_on(network, spots)` or `read_placement(path, network)`",
    "Recipe": "`read_recipe(path)`",
    "RewardTerm": "`learn.read_reward_terms(path, weights)`",
    "Strategy": "`read_strategy(path, net)` or `optimize(net, player).strategy`",
    "ThreatLayer": "`read_threat(path)`",
}
NETWORKX_READER = "counterplay:network_from_networkx"


@dataclass(frozen=True)
class Each:
    """In `Annotated`, lets names stand for a mapping that gives each of them `value`."""

    value: float | None


class Shape:
    """This one takes anything."""

    words = "anything"
    maker = ""
    exact: frozenset[type] = frozenset()  # Values of just these types need no closer look.

    def holds(self, value: object) -> bool:
        """Whether `value` is of this kind as it stands, whatever is inside it."""
        return True

    def fitted(self, value: Any, place: str) -> Any:
        if not self.holds(value):
            raise self.refusal(value, place)
        return value

    def refusal(self, value: object, place: str) -> InputError:
        is_plain = value is None or isinstance(value, str | Real | os.PathLike | list | tuple | set | dict)
        given = SHORT.repr(value) if is_plain else _with_article(type(value).__name__)
        mend = f" Get one from {self.maker}." if self.maker else ""
        return InputError(f"{place} is {given}; it must be {self.words}.{mend}")


class _Instance(Shape):
    def __init__(self, kind: type) -> None:
        self.kind, self.exact = kind, frozenset([kind, int] if kind is float else [kind])
        self.words = WORDS.get(kind) or _with_article(kind.__name__)
        self.maker = MADE_BY.get(kind.__name__, "")

    def holds(self, value: object) -> bool:
        if self.kind is int:
            return isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if self.kind is bool:
            return isinstance(value, Integral) or type(value).__name__ == "bool"  # NumPy's
        if is_protocol(self.kind):
            return all(hasattr(value, name) for name in get_protocol_members(self.kind))
        return isinstance(value, Real if self.kind is float else self.kind)

    def fitted(self, value: Any, place: str) -> Any:
        if self.kind is str and isinstance(value, os.PathLike):
            return os.fspath(value)
        value = super().fitted(value, place)
        return self.kind(value) if self.kind in (int, bool) else value


class _Network(_Instance):
    """A NetworkX graph stands for one. Its reader is in a higher layer, so it is found by name."""

    def holds(self, value: object) -> bool:
        networkx = sys.modules.get("networkx")  # Whoever has a graph has imported it.
        return isinstance(value, (self.kind, networkx.Graph) if networkx else self.kind)

    def fitted(self, value: Any, place: str) -> Any:
        value = super().fitted(value, place)
        return value if isinstance(value, self.kind) else resolve_name(NETWORKX_READER)(value)


class _Several(Shape):
    def __init__(self, item: Shape, length: int | None = None) -> None:
        self.item, self.length = item, length
        self.words = f"a list of {length or 'items'}, each {item.words}"

    def holds(self, value: object) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str | bytes)

    def fitted(self, value: Any, place: str) -> Any:
        is_several = self.holds(value)
        items = tuple(value) if is_several else (value,)
        if self.length not in (None, len(items)):
            raise self.refusal(value, place)
        if self.item.exact.issuperset(map(type, items)):  # A network may have a million edges.
            return items
        return tuple(
            self.item.fitted(item, f"{place}[{at}]" if is_several else place) for at, item in enumerate(items)
        )


class _Mapping(Shape):
    def __init__(self, key: Shape, value: Shape, each: Each | None) -> None:
        self.key, self.value, self.each = key, value, each
        self.words = f"a mapping from each name to {value.words}"

    def holds(self, value: object) -> bool:
        return isinstance(value, Mapping)

    def fitted(self, value: Any, place: str) -> Any:
        if not self.holds(value):
            value = self._from_names(value, place)
        if (
            type(value) is dict
            and self.key.exact.issuperset(map(type, value))
            and self.value.exact.issuperset(map(type, value.values()))
        ):
            return value
        return {
            self.key.fitted(key, f"a key of {place}"): self.value.fitted(item, f"{place}[{quoted(key)}]")
            for key, item in value.items()
        }

    def _from_names(self, value: object, place: str) -> dict[Any, Any]:
        if self.each is None:
            raise self.refusal(value, place)
        names = _Several(self.key).fitted(value, place)
        if len(set(names)) < len(names):
            raise InputError(f"{place} has a name twice. Give {self.words}.")
        return dict.fromkeys(names, self.each.value)


class _Either(Shape):
    def __init__(self, options: Iterable[Shape]) -> None:
        # A mapping is iterable too, so it has the first choice.
        self.options = sorted(options, key=lambda option: isinstance(option, _Several))
        self.exact = frozenset().union(*(option.exact for option in self.options))
        self.words = " or ".join(dict.fromkeys(option.words for option in self.options))
        self.maker = next((option.maker for option in self.options if option.maker), "")

    def holds(self, value: object) -> bool:
        return any(option.holds(value) for option in self.options)

    def fitted(self, value: Any, place: str) -> Any:
        if type(value) in self.exact:
            return value
        for option in self.options:
            if option.holds(value):
                return option.fitted(value, place)
        # One item may stand for a list, and None adds no other reading.
        readings = [option for option in self.options if NoneType not in option.exact]
        if len(readings) == 1 or isinstance(readings[-1], _Several):
            return readings[-1].fitted(value, place)
        raise self.refusal(value, place)


def shape_of(hint: Any, each: Each | None = None) -> Shape:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if isinstance(hint, TypeAliasType):
        return shape_of(hint.__value__)
    if kind is Annotated:
        return shape_of(parts[0], next((part for part in parts if isinstance(part, Each)), None))
    if kind is Union:
        return _Either(map(shape_of, parts))
    if kind is Literal:
        return _Either(map(_Instance, dict.fromkeys(map(type, parts))))
    if kind in (dict, Mapping) and parts:
        return _Mapping(shape_of(parts[0]), shape_of(parts[1]), each)
    if kind in (Iterable, Sequence, tuple) and len(set(parts) - {...}) == 1:
        return _Several(shape_of(parts[0]), len(parts) if kind is tuple and ... not in parts else None)
    if not isinstance(kind, type) or kind in (Any, object):
        return Shape()
    return _Network(kind) if kind.__name__ == "Network" else _Instance(kind)


def _with_article(name: str) -> str:
    return f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}"
