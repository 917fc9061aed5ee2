"""A net as an SVG: a panel for each phase, a colour for each player, and the strategies' moves."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from counterplay.core.text import counted, printable
from counterplay.nets.model.flow import Flow, phases_by_name
from counterplay.nets.model.net import Net, Place, Transition
from counterplay.nets.results import Move
from counterplay.report.layout import Point, lay_out, svg_path
from counterplay.report.rendering import template_environment

LETTERS, LETTER_WIDTH, LINE_HEIGHT, PADDING = 27, 6.3, 13, 12
MOST_IN_A_PANEL = 80  # transitions
MOST_MOVES = 3  # on one transition
COLOURS = ("#bd3a1c", "#1a5fc4", "#147256", "#7a3fb0", "#8a5a00")


class Shape(NamedTuple):
    kind: str  # CSS classes
    lines: list[tuple[str, str]]  # each line's CSS class and text
    hint: str
    colour: str = ""  # of the player who controls it, or whose goal it is
    seen_by: tuple[str, ...] = ()  # colours

    @property
    def size(self) -> Point:
        widths = (
            len(text) * LETTER_WIDTH * (1.12 if kind in ("name", "move") else 1) for kind, text in self.lines
        )
        return round(max(30, *widths) + 1.6 * PADDING), len(self.lines) * LINE_HEIGHT + PADDING


class Arc(NamedTuple):
    path: str
    kind: str
    heads: tuple[bool, bool]  # at its start and its end
    weight: str
    middle: Point


class Panel(NamedTuple):
    title: str
    width: float
    height: float
    shapes: list[tuple[Shape, Point]]
    arcs: list[Arc]


def net_svg(net: Net, moves: Iterable[Sequence[Move]]) -> str:
    """`moves` holds those of each player that has a strategy."""
    drawing = _Drawing(net, moves)
    template = template_environment().get_template("net.svg")
    panels = list(drawing.panels())
    return printable(template.render(net=net, panels=panels, colours=drawing.colours, line=LINE_HEIGHT))


def _wrapped(kind: str, text: str, most: int) -> list[tuple[str, str]]:
    return [(kind, line) for line in textwrap.wrap(text[:500], LETTERS, max_lines=most, placeholder="\u2026")]


class _Drawing:
    def __init__(self, net: Net, moves: Iterable[Sequence[Move]]) -> None:
        self.net = net
        self.flow, self.places = Flow(net), {place.name: place for place in net.places}
        self.colours = {player.name: COLOURS[at % len(COLOURS)] for at, player in enumerate(net.players)}
        self.seen = {player.name: set(player.observes) for player in net.players}
        self.moves: dict[str, dict[str, list[Move]]] = defaultdict(lambda: defaultdict(list))
        for own in moves:
            for move in sorted(own, key=lambda move: -move.share):
                for change in move.changes:
                    self.moves[change.transition][f"{change.after:g}"].append(move)

    def panels(self) -> Iterator[Panel]:
        drawn: set[str] = set()
        for phase, items in phases_by_name(self.flow).items():
            parts = [items[at : at + MOST_IN_A_PANEL] for at in range(0, len(items), MOST_IN_A_PANEL)]
            for number, part in enumerate(parts, 1):
                title = phase if len(parts) == 1 else f"{phase} ({number} of {len(parts)})".strip()
                names = [name for item in part for name in (*item.inputs, *item.outputs, *item.inhibitors)]
                yield self._panel(title, part, list(dict.fromkeys(names)), drawn)
                drawn.update(names)
        if rest := [name for name in self.places if name not in drawn]:
            yield self._panel("Places with no arcs", [], rest, drawn)

    def _panel(self, title: str, transitions: list[Transition], places: list[str], drawn: set[str]) -> Panel:
        prefix = title if title.endswith(":") else f"{title}/"  # A part with no phases, or a phase.
        number = {name: at for at, name in enumerate(places)}
        shapes = [self._place(self.places[name], prefix, name in drawn) for name in places]
        shapes += [self._transition(item, prefix) for item in transitions]
        links, looks = [], []
        for at, item in enumerate(transitions, len(places)):
            for name in dict.fromkeys([*item.inputs, *item.outputs]):
                taken, given = item.inputs.get(name, 0), item.outputs.get(name, 0)
                weight = "/".join(str(tokens) for tokens in dict.fromkeys((taken, given)) if tokens)
                # An arc back to an earlier place is laid out forwards, which keeps the flow left to right.
                is_before = bool(taken) or self.flow.depth.get(name, 1e9) < self.flow.depth_of(item)
                links.append((number[name], at) if is_before else (at, number[name]))
                kind = "back" if is_before and not taken else "flow"
                looks.append((kind, (bool(given), bool(taken)) if is_before else (False, True), weight))
            for name, tokens in item.inhibitors.items():
                is_before = self.flow.depth.get(name, 1e9) <= self.flow.depth_of(item)
                links.append((number[name], at) if is_before else (at, number[name]))
                looks.append(("inhibits", (not is_before, is_before), str(tokens)))
        layout = lay_out([shape.size for shape in shapes], links, [], rankdir="LR", nodesep=0.18, ranksep=0.5)
        arcs = [
            Arc(svg_path(curve), kind, heads, "" if weight == "1" else weight, curve[len(curve) // 2])
            for curve, (kind, heads, weight) in zip(layout.curves, looks, strict=True)
        ]
        return Panel(
            title.removesuffix(":"),
            layout.width,
            layout.height,
            [*zip(shapes, layout.centres, strict=True)],
            arcs,
        )

    def _place(self, place: Place, prefix: str, is_repeated: bool) -> Shape:
        winners = [player.name for player in self.net.players if place.name in player.goals]
        facts = [
            *([f"\u25cf {counted(place.tokens, 'token')}"] if place.tokens else []),
            *([f"holds at most {place.bound}"] if place.bound else []),
            *(f"goal of {name}" for name in winners),
        ]
        return Shape(
            f"place{' repeated' * is_repeated}{' goal' * bool(winners)}",
            self._heading(place, prefix) + [line for fact in facts for line in _wrapped("fact", fact, 1)],
            f"{place.name}: {place.description}",
            self.colours[winners[0]] if winners else "",
            tuple(self.colours[name] for name, seen in self.seen.items() if place.name in seen),
        )

    def _transition(self, item: Transition, prefix: str) -> Shape:
        modifiers = ", ".join(f"{added:+g}\xa0if\xa0{name}" for name, added in item.modifiers.items())
        cost = f", costs {item.fire_cost:g}" if item.fire_cost else ""
        source = f" ({item.rate_source[:LETTERS]})" if item.rate_source else ""
        lines = [
            *self._heading(item, prefix),
            *[("fact", f"immediate, priority {item.priority}")] * bool(item.priority),
            ("fact", f"{'weight' if item.priority else 'rate'} {item.rate:g}{source}{cost}"),
            *_wrapped("text", modifiers, 7),
        ]
        moves = list(self.moves[item.name].items())
        for rate, (move, *others) in moves[:MOST_MOVES]:
            seen = ", ".join(name.removeprefix(prefix) for name in move.marking)
            lines += _wrapped(
                "move", f"\u2192 {rate}{f' on {seen}' if seen else ''}{' etc.' * bool(others)}", 2
            )
        lines += [("move", f"and {len(moves) - MOST_MOVES} more")] * (len(moves) > MOST_MOVES)
        colour = self.colours[item.player] if item.player else ""
        hint = f"{item.name}: {item.description} {modifiers}"
        return Shape(f"transition{' changed' * bool(moves)}", lines, hint, colour)

    @staticmethod
    def _heading(item: Place | Transition, prefix: str) -> list[tuple[str, str]]:
        return _wrapped("name", item.name.removeprefix(prefix), 2) + _wrapped("text", item.description, 4)
