"""The kernel that lists a net's states, breadth first.

An edge holds a rate ID, which is a position in the `RateVector`, and not the rate itself. So one graph serves
for any values of the rates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.jit import bare_kernel, inlined
from counterplay.nets.exact.reduction import Readers, reduce_state
from counterplay.nets.simulation.choices import matching_rule
from counterplay.nets.simulation.firing import (
    State,
    add_key,
    can_go_on,
    effective,
    guards_hold,
    has_won,
    is_won,
    modified,
    priority_of,
    scramble,
    top_priority,
)
from counterplay.nets.simulation.packed import PackedNet, Records, signed

# A state is stored as the entries that are not 0 of its marking, its folded modifiers and its rate IDs.
ENTRY = np.dtype([("slot", "i4"), ("value", "f8")])
NODE = np.dtype([("entries_end", "i8"), ("hash", "u8"), ("edges_end", "i8")])
EDGE = np.dtype([("target", "u4"), ("rate_id", "u4"), ("added", "f8")])
CHANGE = np.dtype([("state", "i4"), ("old", "i4"), ("new", "i4")])
WIN = np.dtype([("state", "i4"), ("player", "i4")])
COUNTS = np.dtype(
    [(name, "i8") for name in ("nodes", "entries", "edges", "changes", "wins", "done", "next_edges")]
)


class Store(NamedTuple):
    nodes: Records
    entries: Records
    edges: Records
    changes: Records
    wins: Records
    table: NDArray[np.int32]  # open addressing; holds a state's number plus 1
    counts: Records  # one record


class Search(NamedTuple):
    is_reducing: bool
    free_rates: Floats  # [transition]: the most that a free player may set, or -inf
    rate_ids: Ints  # [setting]
    used_rules: Bools
    # Room to work in: the state being left and the state being entered.
    marking: Ints
    extras: Floats  # [2, 2 * transition]: folded modifiers, then rate IDs, where 0 is the transition's own


@bare_kernel
def expand(net: PackedNet, readers: Readers, search: Search, state: State, store: Store, until: int) -> None:
    """Add the edges of the states before number `until`, stopping early where the store may overflow."""
    counts, transitions = store.counts[0], len(net.rates)
    for mark in range(len(store.table)):
        store.table[mark] = 0
    for node in range(counts.nodes):
        at = signed(store.nodes[node].hash % np.uint64(len(store.table)))
        while store.table[at]:
            at = (at + 1) % len(store.table)
        store.table[at] = node + 1
    if counts.nodes == 0:
        _enter(net, readers, search, state, store, -1)
    while counts.done < min(until, counts.nodes):
        node = counts.done
        key_count = _load(net, search, state, store, node)
        if not _has_room(net, search, state, store, key_count):
            break
        if is_won(net, state.marking):
            for player in range(len(net.players.info)):
                store.wins[counts.wins].state, store.wins[counts.wins].player = node, player
                counts.wins += has_won(net, state.marking, player)
        elif can_go_on(net, state, key_count):
            _follow_rules(net, search, state, store, node)
            top = top_priority(net, state, key_count, net.priorities)
            for at in range(key_count):
                for index in range(net.filed_starts[state.keys[at]], net.filed_starts[state.keys[at] + 1]):
                    fastest = max(state.rates[index], search.free_rates[index] + search.extras[0, index])
                    fastest = effective(net, index, modified(net, state, index, fastest))
                    has_turn = priority_of(net.priorities, index) == top
                    if has_turn and guards_hold(net, state, index) and fastest > 0:
                        edge = store.edges[counts.edges]
                        edge.rate_id = search.extras[0, transitions + index] or index
                        edge.added = modified(net, state, index, search.extras[0, index])
                        edge.target = _enter(net, readers, search, state, store, signed(index))
                        counts.edges += 1
        store.nodes[node].edges_end = counts.edges
        counts.done += 1


@inlined
def _has_room(net: PackedNet, search: Search, state: State, store: Store, key_count: int) -> bool:
    counts, edges = store.counts[0], 0
    for at in range(key_count):
        edges += signed(net.filed_starts[state.keys[at] + 1] - net.filed_starts[state.keys[at]])
    counts.next_edges = edges
    return (  # type: ignore[no-any-return]
        counts.nodes + edges < len(store.nodes)
        and counts.entries + edges * (len(state.marking) + search.extras.shape[1]) < len(store.entries)
        and counts.edges + edges < len(store.edges)
        and counts.changes + len(net.rates) < len(store.changes)
        and counts.wins + len(net.players.info) < len(store.wins)
    )


@inlined
def _first_entry(store: Store, node: int) -> int:
    return store.nodes[node - 1].entries_end if node else 0


@inlined
def _load(net: PackedNet, search: Search, state: State, store: Store, node: int) -> int:
    places, transitions, extras = len(state.marking), len(net.rates), search.extras[0]
    for place in range(places):
        state.marking[place] = 0
    for index in range(transitions):
        extras[index] = extras[transitions + index] = 0.0
        state.rates[index] = net.rates[index]
    key_count = 0
    for at in range(_first_entry(store, node), store.nodes[node].entries_end):
        slot, value = store.entries[at].slot, store.entries[at].value
        if slot < places:
            state.marking[slot] = value
            key_count = add_key(net, state, key_count, slot)
        elif slot < places + transitions:
            extras[slot - places] = value
            state.rates[slot - places] += value
        else:
            _set_rate_id(net, search, state, slot - places - transitions, int(value))
    return key_count


@inlined
def _set_rate_id(net: PackedNet, search: Search, state: State, index: int, rate_id: int) -> None:
    search.extras[0, len(net.rates) + index] = rate_id
    state.rates[index] = net.players.settings[rate_id - len(net.rates)].value + search.extras[0, index]


@inlined
def _follow_rules(net: PackedNet, search: Search, state: State, store: Store, node: int) -> None:
    counts = store.counts[0]
    for player in range(len(net.players.info)):
        rule = matching_rule(net, state, player)
        if rule < 0:
            continue
        search.used_rules[rule] = True
        for at in range(net.players.setting_starts[rule], net.players.setting_starts[rule + 1]):
            index = signed(net.players.settings[at].index)
            change = store.changes[counts.changes]
            change.state, change.new = node, search.rate_ids[at]
            change.old = search.extras[0, len(net.rates) + index] or index
            counts.changes += change.old != change.new
            _set_rate_id(net, search, state, index, search.rate_ids[at])


@inlined
def _enter(net: PackedNet, readers: Readers, search: Search, state: State, store: Store, fired: int) -> int:
    """The number of the state that a firing leads to, which is added if it is new."""
    counts, marking, extras = store.counts[0], search.marking, search.extras[1]
    for place in range(len(marking)):
        marking[place] = state.marking[place]
    for at in range(len(extras)):
        extras[at] = search.extras[0, at]
    if fired >= 0:
        for move in range(net.transitions[fired].moves_start, net.transitions[fired].moves_end):
            marking[net.moves[move].place] += net.moves[move].tokens
    if search.is_reducing:
        reduce_state(net, readers, marking, extras[: len(net.rates)], extras[len(net.rates) :])

    end, digest = counts.entries, np.uint64(0)
    for slot in range(len(marking) + len(extras)):
        value = float(marking[slot]) if slot < len(marking) else extras[slot - len(marking)]
        if value != 0:
            store.entries[end].slot, store.entries[end].value = slot, value
            digest = scramble(digest + np.float64(value).view(np.uint64) + np.uint64(slot))
            end += 1
    at = signed(digest % np.uint64(len(store.table)))
    while store.table[at]:
        node = store.table[at] - 1
        if store.nodes[node].hash == digest and _is_same(store, node, end):
            return node  # type: ignore[no-any-return]
        at = (at + 1) % len(store.table)
    store.nodes[counts.nodes].entries_end, store.nodes[counts.nodes].hash = end, digest
    counts.entries = end
    counts.nodes += 1
    store.table[at] = counts.nodes
    return counts.nodes - 1  # type: ignore[no-any-return]


@inlined
def _is_same(store: Store, node: int, end: int) -> bool:
    first, new = _first_entry(store, node), store.counts[0].entries
    if store.nodes[node].entries_end - first != end - new:
        return False
    for at in range(end - new):
        known, fresh = store.entries[first + at], store.entries[new + at]
        if known.slot != fresh.slot or known.value != fresh.value:
            return False
    return True
