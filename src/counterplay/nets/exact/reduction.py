"""Strip a state of all that cannot change what happens next, so that equivalent states merge.

A reader is a transition or a rule. It is alive unless it can never again be enabled, or match.
- A place that no live reader reads is emptied.
- A place that nothing alive lowers is capped at the most tokens that any reader tells apart.
- A place that stays marked and only modifies rates is emptied, and its modifiers go into those rates.
- The rate of a dead transition is forgotten, unless a live rule could still pay to change it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints, starts_of
from counterplay.core.jit import inlined
from counterplay.nets.model.net import Net, Transition
from counterplay.nets.simulation.firing import is_won
from counterplay.nets.simulation.packed import (
    GUARD,
    UNBOUNDED,
    PackedNet,
    Records,
    bounds_of,
    limits,
    rule_limits,
    signed,
)

NEED = np.dtype([("reader", "i8"), ("tokens", "i8")])
RAISED, LOWERED, TESTED, MODIFIES = 1, 2, 4, 8  # what live readers do to a place
ALIVE, MAY_BE_SET = 1, 2  # of a transition


class Readers(NamedTuple):
    """The transitions, then the rules."""

    guard_starts: Ints
    guards: Records
    need_starts: Ints  # [place + 1], into `needs`
    needs: Records  # the readers that need tokens in each place
    unmet: Ints  # [reader]: its needs, and one more if its rate is always 0
    is_lowered: Bools  # [place], by a firing that does not end the episode
    is_goal: Bools
    caps: Ints
    # Room to work in.
    missing: Ints  # [reader]
    queue: Ints
    uses: Ints  # [place]
    status: Ints  # [transition]


def pack_readers(net: Net, order: Sequence[Transition], packed: PackedNet, free: Collection[str]) -> Readers:
    """The players in `free` may give their transitions any rate."""
    place, bounds = {item.name: at for at, item in enumerate(net.places)}, bounds_of(net)
    rules = [rule for player in net.players for rule in player.strategy]
    rows = [limits(item, bounds) for item in order] + [rule_limits(rule) for rule in rules]
    needs: dict[str, list[tuple[int, int]]] = defaultdict(list)
    caps = np.ones(len(place), np.int64)
    for reader, row in enumerate(rows):
        for name, (low, high) in row.items():
            needs[name] += [(reader, low)] if low else []
            caps[place[name]] = max(caps[place[name]], low, 0 if high == UNBOUNDED else high + 1)
    unmet = np.array([sum(low > 0 for low, _ in row.values()) for row in rows], np.int64)
    for at, item in enumerate(order):
        # While a controlled transition is enabled, strategies act and pay, even if its rate stays 0.
        is_open = item.player is not None and (item.player in free or bool(rules))
        unmet[at] += not (is_open or item.rate > 0 or any(added > 0 for added in item.modifiers.values()))
    lowered = {
        name
        for item, ends in zip(order, packed.transitions["marks_goal"], strict=True)
        for name, tokens in item.token_changes.items()
        if tokens < 0 and not ends
    }
    goals = {name for player in net.players for name in player.goals}
    return Readers(
        starts_of(rows),
        np.array([(place[name], *span) for row in rows for name, span in row.items()], GUARD),
        starts_of(needs[name] for name in place),
        np.array([need for name in place for need in needs[name]], NEED),
        unmet,
        np.array([name in lowered for name in place]),
        np.array([name in goals for name in place]),
        caps,
        *(np.zeros(size, np.int64) for size in (len(rows), len(rows) + 1, len(place), len(order))),
    )


@inlined
def reduce_state(net: PackedNet, readers: Readers, marking: Ints, added: Floats, sources: Floats) -> None:
    """`added` holds the modifiers folded into each rate so far, and `sources` the ID of each rate."""
    for place in range(len(readers.uses)):
        readers.uses[place] = 0
    for index in range(len(readers.status)):
        readers.status[index] = 0
    is_over = is_won(net, marking)
    if not is_over:
        _find_live_readers(net, readers, marking)
    for index in range(len(readers.status)):
        if readers.status[index] & ALIVE:
            for at in range(net.transitions[index].modifiers_start, net.transitions[index].modifiers_end):
                place = net.modifiers[at].index
                if marking[place] and readers.uses[place] == MODIFIES:
                    added[index] += net.modifiers[at].value
        else:
            added[index] = 0.0
            sources[index] *= readers.status[index] != 0
    for place in range(len(readers.uses)):
        uses = readers.uses[place]
        if is_over:
            marking[place] = readers.is_goal[place] and marking[place] > 0
        elif uses == MODIFIES or not uses & (TESTED | MODIFIES):
            marking[place] = 0
        elif not uses & LOWERED:
            marking[place] = min(marking[place], readers.caps[place])


@inlined
def _find_live_readers(net: PackedNet, readers: Readers, marking: Ints) -> None:
    """Fill `uses` and `status`, as if a place that can gain tokens could gain any number."""
    count = 0
    for reader in range(len(readers.unmet)):
        readers.missing[reader] = readers.unmet[reader]
        readers.queue[count] = reader
        count += readers.unmet[reader] == 0
    for place in range(len(readers.uses)):
        if marking[place]:
            count = _meet_needs(readers, place, 0, marking[place], count)
    done = 0
    while done < count:
        reader = readers.queue[done]
        done += 1
        if not _read_guards(readers, marking, reader):
            continue
        if reader >= len(readers.status):
            rule = reader - len(readers.status)
            for at in range(net.players.setting_starts[rule], net.players.setting_starts[rule + 1]):
                readers.status[net.players.settings[at].index] |= MAY_BE_SET
            continue
        readers.status[reader] |= ALIVE
        transition = net.transitions[reader]
        for at in range(transition.modifiers_start, transition.modifiers_end):
            readers.uses[net.modifiers[at].index] |= MODIFIES
        if transition.marks_goal:
            continue
        for at in range(transition.moves_start, transition.moves_end):
            place = signed(net.moves[at].place)
            if net.moves[at].tokens > 0 and not readers.uses[place] & RAISED:
                count = _meet_needs(readers, place, marking[place], UNBOUNDED, count)
            readers.uses[place] |= RAISED if net.moves[at].tokens > 0 else LOWERED


@inlined
def _meet_needs(readers: Readers, place: int, above: int, up_to: int, count: int) -> int:
    for at in range(readers.need_starts[place], readers.need_starts[place + 1]):
        need = readers.needs[at]
        if above < need.tokens <= up_to:
            readers.missing[need.reader] -= 1
            if readers.missing[need.reader] == 0:
                readers.queue[count] = need.reader
                count += 1
    return count


@inlined
def _read_guards(readers: Readers, marking: Ints, reader: int) -> bool:
    """Mark the places that a reader tests. Returns False if one holds too many tokens for good."""
    for at in range(readers.guard_starts[reader], readers.guard_starts[reader + 1]):
        place = readers.guards[at].place
        if marking[place] > readers.guards[at].high and not readers.is_lowered[place]:
            readers.uses[place] |= TESTED  # Emptying it would bring the reader back to life.
            return False
    for at in range(readers.guard_starts[reader], readers.guard_starts[reader + 1]):
        readers.uses[readers.guards[at].place] |= TESTED
    return True
