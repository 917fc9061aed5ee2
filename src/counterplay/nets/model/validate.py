"""Whether a net, or a strategy for it, can run."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from typing import get_args

from counterplay.core.errors import InputError, Problems, listed, quoted, require_choice, require_range
from counterplay.nets.model.actions import Policy, names_of
from counterplay.nets.model.net import Aim, Net, Player, Strategy, Transition

# Far above any model, and low enough that no sum of them overflows.
MAX_TOKENS = 10**9
MAX_NUMBER = 1e100
MAX_WEIGHT = 1e6


def validate_net(net: Net) -> None:
    """Raise one InputError that lists every fault."""
    if not net.places or not net.transitions:
        raise InputError(f"the net has no {'transitions' if net.places else 'places'}.")
    places = {place.name for place in net.places}
    players = {player.name for player in net.players}
    with Problems() as problems:
        for kind, items in (("place", net.places), ("transition", net.transitions), ("player", net.players)):
            for name, count in Counter(item.name for item in items).items():
                if count > 1:
                    problems.add(
                        f"{kind} {quoted(name)}", f"{count} {kind}s have this name. Rename all but one."
                    )
        for place in net.places:
            with problems.at(f"place {quoted(place.name)}"):
                bound = MAX_TOKENS if place.bound is None else place.bound
                require_range("bound", bound, 1, MAX_TOKENS)
                require_range("the number of tokens", place.tokens, 0, bound)
        for transition in net.transitions:
            _check_transition(transition, places, players, problems)
        for player in net.players:
            where = f"player {quoted(player.name)}"
            _check_names(f"{where}, observes", "place", player.observes, places, problems)
            _check_names(f"{where}, goals", "place", player.goals, places, problems)
            with problems.at(where):
                require_range("prize", player.prize, 0, MAX_NUMBER)
                require_choice("aim", player.aim, get_args(Aim))
            _check_rules(net, player, problems)


def validate_strategy(net: Net, strategy: Strategy | Policy) -> None:
    with Problems() as problems:
        _check_names("player", "player", [strategy.player], [player.name for player in net.players], problems)
    observed = net.player(strategy.player).observes
    with Problems() as problems:
        for verb, made_for, here in (
            ("observes", strategy.observes, observed),
            ("controls", strategy.controls, names_of(net.controlled_by(strategy.player))),
        ):
            if made_for is not None and (odd := sorted(set(made_for) ^ set(here))):
                problems.add(
                    f"what {quoted(strategy.player)} {verb}",
                    f"the strategy was made for another net; they differ in {listed(map(quoted, odd), 5)}.",
                )
    if isinstance(strategy, Policy):
        _check_layers(strategy)
    else:
        validate_net(net.with_strategy(strategy))


def _check_layers(policy: Policy) -> None:
    """The kernel trusts these shapes."""
    width = len(policy.observes) + len(policy.controls)
    fits = len(policy.layers) > 0 and len(set(policy.controls)) == len(policy.controls) > 0
    for layer in policy.layers:
        fits = fits and layer.ndim == 2 and len(layer) == width + 1 and bool((abs(layer) < MAX_WEIGHT).all())
        width = layer.shape[1] if fits else 0
    if not fits or width != policy.actions.count(len(policy.controls)):
        raise InputError("the policy's weights are damaged, or do not fit its inputs and actions.")


def _check_names(
    where: str, kind: str, names: Iterable[str], known: Collection[str], problems: Problems
) -> None:
    for name in names:
        if name not in known:
            problems.add_unknown(where, kind, name, known)


def _check_transition(
    transition: Transition, places: set[str], players: set[str], problems: Problems
) -> None:
    where = f"transition {quoted(transition.name)}"
    for field in ("inputs", "outputs", "inhibitors", "modifiers"):
        arcs = getattr(transition, field)
        _check_names(f"{where}, {field}", "place", arcs, places, problems)
        for place, weight in arcs.items():
            with problems.at(f"{where}, {field}"):
                low, high = (-MAX_NUMBER, MAX_NUMBER) if field == "modifiers" else (1, MAX_TOKENS)
                require_range(f"the weight of {quoted(place)}", weight, low, high)
    owners = dict.fromkeys([*([transition.player] if transition.player else ()), *transition.payers])
    _check_names(where, "player", owners, players, problems)
    for field in ("rate", "max_rate", "fire_cost", "change_cost"):
        with problems.at(where):
            require_range(field, value := getattr(transition, field), 0)
            require_range(field, value, 0, MAX_NUMBER)
    with problems.at(where):
        require_range("priority", transition.priority, 0, MAX_TOKENS)
    # With a weight that could fall to 0, what a transition pre-empts would no longer follow from the marking.
    if transition.priority > 0 and (transition.player or transition.modifiers or transition.rate == 0):
        problems.add(
            where,
            "an immediate transition has a fixed weight. Give it a rate above 0, and no player or modifiers.",
        )
    if 0 < transition.rate < 1 / MAX_NUMBER:
        problems.add(where, f"rate {transition.rate:g} is too small to compute with. Write 0.")
    if transition.player and transition.max_rate < transition.rate < math.inf:
        problems.add(
            where, f"rate {transition.rate:g} is above max_rate {transition.max_rate:g}. Raise max_rate."
        )
    if transition.fire_cost and transition.paid_by is None and not transition.player:
        problems.add(where, "it has a fire_cost but no player to pay it. Add paid_by.")


def _check_rules(net: Net, player: Player, problems: Problems) -> None:
    controlled = {item.name: item for item in net.controlled_by(player.name)}
    observed = set(player.observes)
    for number, rule in enumerate(player.strategy, 1):
        where = f"player {quoted(player.name)}, rule {number}"
        if hidden := [quoted(place) for place in rule.when if place not in observed]:
            problems.add(where, f"the player observes no place {listed(hidden)}.")
        if foreign := [quoted(name) for name in rule.rates if name not in controlled]:
            problems.add(where, f"the player controls no transition {listed(foreign)}.")
        with problems.at(where):
            for place, tokens in rule.when.items():
                require_range(f"the number of tokens in {quoted(place)}", tokens, 0, MAX_TOKENS)
            for name in rule.rates.keys() & controlled.keys():
                require_range(f"the rate of {quoted(name)}", rule.rates[name], 0, controlled[name].max_rate)
