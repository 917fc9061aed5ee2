"""How players change their rates between firings: by rules, by a neural policy, or by an agent's action."""

import math

import numpy as np

from counterplay.core.jit import inlined
from counterplay.nets.model.actions import Weights
from counterplay.nets.simulation.firing import State
from counterplay.nets.simulation.packed import FIRST_RULE, PackedNet, Records

EXPONENTIAL_BASE = 1.75
LOG_BASE = math.log(EXPONENTIAL_BASE)


@inlined
def change_size(old: float, new: float, exponential: bool) -> float:
    """The paper's (1) or (2), before the price of a unit."""
    if exponential and new > old:
        return math.exp(LOG_BASE * new) - math.exp(LOG_BASE * old)
    return abs(new - old)


@inlined
def change_slopes(old: float, new: float, exponential: bool) -> tuple[float, float]:
    """The derivatives of `change_size` by the old and the new rate; 0 at its kink."""
    if exponential and new > old:
        return -LOG_BASE * math.exp(LOG_BASE * old), LOG_BASE * math.exp(LOG_BASE * new)
    rise = 1.0 * (new > old) - 1.0 * (new < old)
    return -rise, rise


@inlined
def set_rate(net: PackedNet, state: State, index: int, rate: float) -> None:
    if rate != state.rates[index]:
        change = change_size(state.rates[index], rate, net.exponential)
        for player in range(len(state.rewards)):
            if net.change_costs[index, player]:
                state.rewards[player] -= net.change_costs[index, player] * change
        state.rates[index] = rate


@inlined
def matching_rule(net: PackedNet, state: State, player: int) -> int:
    """The first of the player's rules that matches, or -1."""
    at = net.players.info[player].first_test
    while at >= 0:
        test = net.players.tests[np.uint32(at)]
        at = test.on_pass if test.low <= state.marking[test.place] <= test.high else test.on_fail
    return FIRST_RULE - at  # type: ignore[no-any-return]


@inlined
def follow_strategy(net: PackedNet, state: State, player: int, rule: int) -> None:
    players = net.players
    if rule >= 0:
        for at in range(players.setting_starts[rule], players.setting_starts[rule + 1]):
            set_rate(net, state, players.settings[at].index, players.settings[at].value)
    else:
        _follow_policy(net, state, player, players.weights)


@inlined
def has_strategies(net: PackedNet) -> bool:
    return len(net.players.settings) + len(net.players.layers) > 0


@inlined
def observe(net: PackedNet, state: State, player: int, out: Weights) -> int:
    """Write the tokens that the player sees, then its own rates. Returns how many numbers that is."""
    info, count = net.players.info[player], 0
    for at in range(info.watched_start, info.watched_end):
        out[np.uint32(count)] = state.marking[net.players.places[at]]
        count += 1
    for at in range(info.controls_start, info.controls_end):
        out[np.uint32(count)] = state.rates[net.players.controls[at].index]
        count += 1
    return count


@inlined
def _is_cued(net: PackedNet, state: State, control: int) -> bool:
    start, end = net.players.controls[control].cues_start, net.players.controls[control].cues_end
    cued = start == end
    for at in range(start, end):
        cued |= state.marking[net.players.places[at]] > 0
    return cued  # type: ignore[no-any-return]


@inlined
def may_act(net: PackedNet, state: State, player: int) -> bool:
    cued = False
    for control in range(net.players.info[player].controls_start, net.players.info[player].controls_end):
        cued |= _is_cued(net, state, control)
    return cued


@inlined
def _request(net: PackedNet, state: State, control: int, keep: float, add: float) -> None:
    """Ask for `keep` times the current rate, plus `add`."""
    if _is_cued(net, state, control):
        index, most = net.players.controls[control].index, net.players.controls[control].max_rate
        rate = keep * state.rates[index] + add
        # An agent sees its rates in single precision, and must be able to repeat one for free.
        if np.float32(rate) != np.float32(state.rates[index]):
            set_rate(net, state, index, min(max(rate, 0.0), most))


@inlined
def act(net: PackedNet, state: State, player: int, action: Weights) -> bool:
    """Apply an action. Returns whether it was an update after which the player may want another."""
    info = net.players.info[player]
    if not info.is_discrete:
        for at in range(info.controls_end - info.controls_start):
            control, amount = info.controls_start + at, np.float64(action[at])
            if info.adds and info.by_cost and amount > 0:
                rate = state.rates[net.players.controls[control].index]
                amount = np.log1p(amount * math.exp(-LOG_BASE * rate)) / LOG_BASE
            _request(net, state, control, 1.0 * info.adds, amount)
        return False
    first = info.updates_start + 2 * int(action[0])
    for at in range(first, first + 2):
        control, value = info.controls_start + net.players.updates[at].index, net.players.updates[at].value
        if not math.isnan(value):
            _request(
                net, state, control, value if info.multiplies else 0.0, 0.0 if info.multiplies else value
            )
    return action[0] > 0  # type: ignore[no-any-return]


@inlined
def _follow_policy(net: PackedNet, state: State, player: int, weights: Weights | None) -> None:
    if weights is None:
        return
    info = net.players.info[player]
    layers = net.players.layers[info.layers_start : info.layers_end]
    for _ in range(info.per_firing if len(layers) and may_act(net, state, player) else 0):
        observe(net, state, player, state.activations[0])
        _forward_pass(layers, weights, state.activations)
        outputs = state.activations[len(layers) % 2][: layers[-1].outputs]
        if info.is_discrete:
            best = 0
            for at in range(len(outputs)):
                best = at if outputs[at] > outputs[best] else best
            outputs[0] = best
        if not act(net, state, player, outputs):
            break


@inlined
def _forward_pass(layers: Records, weights: Weights, activations: Weights) -> None:
    """Run the network on `activations[0]`. The two rows take turns to hold each layer's outputs."""
    for depth in range(len(layers)):
        start, count, width = layers[depth].start, layers[depth].inputs, layers[depth].outputs
        inputs, outputs = activations[depth % 2], activations[1 - depth % 2]
        for at in range(width):
            outputs[at] = weights[start + count * width + at]
        for source in range(count):
            signal = inputs[source]
            if signal > 0:  # This is the ReLU; an observation is never negative.
                row = weights[start + source * width :]
                for at in range(width):
                    outputs[at] += signal * row[at]
