"""The rows of a strategy's table: which views get rates of their own.

A view is the tokens that a player sees. A rule lists marked places only, and the most specific comes first.
So if the player sees A and B marked, and no rule lists both, the rule for A or for B applies.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from counterplay.core.arrays import Bools, Ints
from counterplay.nets.model.actions import names_of
from counterplay.nets.model.flow import Flow
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Net, Rule, Strategy
from counterplay.nets.simulation.simulate import RunContext
from counterplay.nets.strategies.moves import distinct_rows, trace

# What tells rows apart: the cues alone; also the places that a later transition reads; every token in view.
Detail = Literal["cues", "relevant", "all"]
DETAILS: tuple[Detail, ...] = ("cues", "relevant", "all")

SURVEYED_STEPS = 300_000
LEAST_SEEN = 20
MOST_NEW_RULES = 150
SURVEY_FLOOR = 0.05  # of the maximum rate, so that the survey goes everywhere


def strategy_for(net: Net, player: str, rules: Iterable[Rule] = ()) -> Strategy:
    observes = net.player(player).observes
    return Strategy(player, tuple(rules), observes, names_of(net.controlled_by(player)))


class RuleTables:
    def __init__(self, match: Match, player: str, context: RunContext) -> None:
        net = match.net
        self._flow, self._own = Flow(net), net.controlled_by(player)
        self._cues = self._flow.cues(player)
        floors = {item.name: SURVEY_FLOOR * item.max_rate for item in self._own if item.rate == 0}
        seen = trace(match.playing(Strategy(player, (Rule(floors),))), player, SURVEYED_STEPS, context).views
        observes = net.player(player).observes
        columns = {name: at for at, name in enumerate(observes)}
        self._places = sorted(columns, key=lambda name: -self._flow.depth.get(name, 0))  # The latest first.
        views, numbers = distinct_rows(seen)
        self._views: Ints = views[:, [columns[name] for name in self._places]]
        self._counts = np.bincount(numbers, minlength=len(views))
        cue_places = {place for cues in self._cues.values() for place in cues}
        self._is_cue = np.array([name in cue_places for name in self._places], np.bool_)

    def refine(self, rules: tuple[Rule, ...], detail: Detail) -> tuple[Rule, ...]:
        """More rows, which play just as `rules` do."""
        keys, numbers = distinct_rows(self._keys(detail))
        counts = np.bincount(numbers, self._counts, len(keys)) * [bool(self._cued(key)) for key in keys]
        likeliest = [
            at for at in np.argsort(-counts, kind="stable")[:MOST_NEW_RULES] if counts[at] >= LEAST_SEEN
        ]
        alone = np.eye(len(self._places), dtype=np.int64)[self._is_cue]
        nothing = np.zeros((1, len(self._places)), np.int64)
        rows = {
            tuple(row) for row in np.vstack([keys[likeliest], alone, nothing, self._rows(rules)]).tolist()
        }
        table = np.array(sorted(rows, reverse=True), np.int64).reshape(len(rows), -1)
        refined = []
        for row, matches in zip(table, _matches(table, self._rows(rules)), strict=True):
            before = rules[matches.argmax()].rates if matches.any() else {}
            when = {name: tokens for name, tokens in zip(self._places, row.tolist(), strict=True) if tokens}
            if rates := self._cued(row):
                refined.append(Rule(rates | before, when))
        return tuple(refined)

    def prune(self, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        """Drop the settings and the rules that change nothing in any view that was seen."""
        own = {item.name: item.rate for item in self._own}
        moved = {name for rule in rules for name, rate in rule.rates.items() if rate != own[name]}
        rates = [{name: rate for name, rate in rule.rates.items() if name in moved} for rule in rules]
        rows = self._rows(rules)
        matches = _matches(np.vstack([self._views, rows]), rows)
        matches = np.hstack([matches, np.ones((len(matches), 1), np.bool_)])  # No rule is a last, empty one.
        rates.append({})
        for at in range(len(rules)):
            taken = matches[matches[:, at] & ~matches[:, :at].any(axis=1)]
            if all(rates[later] == rates[at] for later in set(at + 1 + taken[:, at + 1 :].argmax(axis=1))):
                matches[:, at] = False
        return tuple(Rule(rates[at], rule.when) for at, rule in enumerate(rules) if matches[:, at].any())

    def _keys(self, detail: Detail) -> Ints:
        if detail == "all":
            return self._views
        marked = np.minimum(self._views, 1)
        if detail == "cues":
            return marked * self._is_cue
        situations, numbers = distinct_rows(marked * self._is_cue)
        anytime = () if all(self._cues.values()) else tuple(self._flow.marked)
        kept = np.zeros(situations.shape, np.bool_)
        for row, situation in zip(kept, situations, strict=True):
            read = self._flow.read_after((*self._marked(situation), *anytime))
            row[:] = [name in read for name in self._places]
        return marked * (kept[numbers] | self._is_cue)

    def _marked(self, row: Ints) -> set[str]:
        return {self._places[at] for at in np.flatnonzero(row)}

    def _cued(self, row: Ints) -> dict[str, float]:
        """The transitions to set in a view, at their own rates."""
        marked, cues = self._marked(row), self._cues
        return {
            item.name: item.rate
            for item in self._own
            if not (cues[item.name] and marked.isdisjoint(cues[item.name]))
        }

    def _rows(self, rules: tuple[Rule, ...]) -> Ints:
        rows = [[rule.when.get(name, 0) for name in self._places] for rule in rules]
        return np.array(rows, np.int64).reshape(len(rules), len(self._places))


def _matches(views: Ints, rows: Ints) -> Bools:
    """[view, rule]"""
    matches = np.empty((len(views), len(rows)), np.bool_)
    for at, row in enumerate(rows):
        matches[:, at] = (views[:, row > 0] >= row[row > 0]).all(axis=1)
    return matches
