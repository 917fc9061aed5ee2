"""An exact solver for small nets, over every reachable marking. It shares no code with the simulator."""

import re
from collections import Counter

import msgspec
import numpy as np

import counterplay as cp


def solve_exactly(net):
    """Returns ({player: goal probability}, {player: reward}, mean duration). Every episode must end."""
    names = [player.name for player in net.players]
    start = (tuple(place.tokens for place in net.places), tuple(item.rate for item in net.transitions))
    states, index, rows = [start], {start: 0}, []
    for state in states:
        gains, moves = _step(net, *state)
        for after, _ in moves:
            if after not in index:
                index[after] = len(states)
                states.append(after)
        rows.append((gains, moves))
    matrix = np.eye(len(states))
    for row, (_, moves) in enumerate(rows):
        for after, chance in moves:
            matrix[row, index[after]] -= chance
    values = np.linalg.solve(matrix, np.array([gains for gains, _ in rows]))[0]
    return (
        dict(zip(names, values, strict=False)),
        dict(zip(names, values[len(names) :], strict=False)),
        values[-1],
    )


def _step(net, tokens, rates):
    marking = dict(zip((place.name for place in net.places), tokens, strict=True))
    won = [any(marking[goal] for goal in player.goals) for player in net.players]
    if any(won):
        return [*won, *(player.prize * w for player, w in zip(net.players, won, strict=True)), 0], []
    rates = dict(zip((item.name for item in net.transitions), rates, strict=True))

    def rate_of(item):
        return rates[item.name] + sum(added for place, added in item.modifiers.items() if marking[place])

    enabled = []
    for item in net.transitions:
        after = {p: n - item.inputs.get(p, 0) + item.outputs.get(p, 0) for p, n in marking.items()}
        if (
            all(marking[place] >= weight for place, weight in item.inputs.items())
            and all(marking[place] < threshold for place, threshold in item.inhibitors.items())
            and all(place.bound is None or after[place.name] <= place.bound for place in net.places)
        ):
            enabled.append((item, tuple(after.values())))
    top = max((item.priority for item, _ in enabled), default=0)
    enabled = [(item, after) for item, after in enabled if item.priority == top]
    if not any(item.player or rate_of(item) > 1e-9 for item, _ in enabled):
        return [0] * (2 * len(won) + 1), []
    spent = _change_rates(net, marking, rates)
    racing = [
        (item, rate_of(item), (after, tuple(rates.values())))
        for item, after in enabled
        if rate_of(item) > 1e-9
    ]
    total = sum(rate for _, rate, _ in racing)
    for item, rate, _ in racing:
        for payer in item.payers:
            spent[payer] += item.fire_cost * rate / total
    gains = [*won, *(-cost for cost in spent.values()), 1 / total if racing and not top else 0]
    return gains, [(after, rate / total) for _, rate, after in racing]


def _change_rates(net, marking, rates):
    spent = {player.name: 0.0 for player in net.players}
    for player in net.players:
        for rule in player.strategy:
            if all(marking[place] >= n if n else marking[place] == 0 for place, n in rule.when.items()):
                for item in net.transitions:
                    old, new = rates[item.name], rule.rates.get(item.name, rates[item.name])
                    size = (
                        1.75**new - 1.75**old if net.cost == "exponential" and new > old else abs(new - old)
                    )
                    for payer in item.payers:
                        spent[payer] += item.change_cost * size
                    rates[item.name] = new
                break
    return spent


def race(*rules, cost="linear", rate=1):
    """A wins with chance rate / (rate + 3)."""
    transitions = (
        cp.Transition("win", rate, inputs={"start": 1}, outputs={"goal": 1}, player="A"),
        cp.Transition("lose", 3, inputs={"start": 1}),
    )
    player = cp.Player("A", ("start",), ("goal",), strategy=rules)
    return cp.Net((cp.Place("start", tokens=1), cp.Place("goal")), transitions, (player,), cost=cost)


def sketch(*arcs, players=(), marked="start", **details):
    """A net from lines like "try 2 A: start flag > goal". `details` holds a transition's other fields."""
    transitions = []
    for arc in arcs:
        (name, rate, *player), inputs, outputs = (part.split() for part in re.split("[:>]", arc))
        fields = {"inputs": dict(Counter(inputs)), "outputs": dict(Counter(outputs)), **details.get(name, {})}
        transitions.append(cp.Transition(name, float(rate), player=next(iter(player), None), **fields))
    tokens = Counter(marked.split())
    names = [*tokens, *(name for item in transitions for name in (*item.inputs, *item.outputs))]
    names += [goal for player in players for goal in player.goals]
    places = tuple(cp.Place(name, tokens=tokens[name]) for name in dict.fromkeys(names))
    return cp.Net(places, tuple(transitions), tuple(players))


def staged_net(draw):
    """A token moves through stages, with loops and flags: the shape that the reductions act on."""
    stages, flags = [f"s{number}" for number in range(5)], [f"f{number}" for number in range(4)]
    transitions = []
    for at, stage in enumerate(stages):
        onward = [*stages, "goalA"][at + 1]
        for end in (onward, draw.choice([onward, "goalB", "out"]), stages[max(0, at - draw.randint(0, 1))]):
            is_extra = end != onward
            transitions.append(
                cp.Transition(
                    f"t{len(transitions)}",
                    rate=draw.choice([0, 1, 4] if is_extra else [1, 4]),
                    inputs=dict.fromkeys([stage, *draw.sample(flags, is_extra and draw.random() < 0.3)], 1),
                    outputs=dict.fromkeys([end, *draw.sample(flags, draw.randint(0, 1))], 1),
                    inhibitors={flag: draw.randint(1, 2) for flag in draw.sample(flags, draw.random() < 0.2)},
                    modifiers={flag: draw.choice([-1, 2]) for flag in draw.sample(flags, draw.randint(0, 2))},
                    player=draw.choice([None, "A", "B"]),
                    fire_cost=draw.choice([0, 0, 1]),
                    paid_by=(draw.choice("AB"),) if draw.random() < 0.2 else None,
                )
            )
        transitions.append(cp.Transition(f"quit{at}", 0.5, inputs={stage: 1}, outputs={"out": 1}))
    transitions = [
        msgspec.structs.replace(item, fire_cost=item.fire_cost * bool(item.payers)) for item in transitions
    ]

    def player(name):
        own, seen = [item.name for item in transitions if item.player == name], draw.sample(stages + flags, 5)
        rules = [
            cp.Rule(
                {t: draw.choice([0, 3]) for t in draw.sample(own, min(len(own), 1))},
                {place: draw.choice([0, 1, 1]) for place in draw.sample(seen, 2)},
            )
            for _ in range(draw.choice([0, 0, 2]))
        ]
        return cp.Player(name, tuple(seen), (f"goal{name}",), strategy=tuple(rules))

    places = [cp.Place(name, tokens=int(name == "s0")) for name in (*stages, "goalA", "goalB", "out")]
    places += [cp.Place(flag, bound=draw.randint(1, 2)) for flag in flags]
    cost = draw.choice(["linear", "exponential"])
    return cp.Net(tuple(places), tuple(transitions), (player("A"), player("B")), cost=cost)


def random_net(draw):
    """Uses every part of the 14-tuple. Each firing burns fuel, so every episode ends."""
    names, players = [f"p{number}" for number in range(4)], ["A", "B", "C"]
    places = [cp.Place(name, tokens=draw.randint(0, 2), bound=draw.choice([None, 2, 3])) for name in names]
    places += [cp.Place("fuel", tokens=4), *(cp.Place(f"goal{player}") for player in players)]

    def arcs(most, values):
        return {name: draw.choice(values) for name in draw.sample(names, draw.randint(0, most))}

    transitions = [
        cp.Transition(
            f"t{number}",
            rate=draw.choice([0, 0.5, 1, 3]),
            inputs=arcs(2, [1, 1, 2]) | {"fuel": 1},
            outputs=arcs(2, [1, 2])
            | dict.fromkeys(draw.sample([f"goal{p}" for p in players], number % 4 // 2), 1),
            inhibitors=arcs(1, [1, 2]),
            modifiers=arcs(2, [-1, 0.5, 4]),
            player=draw.choice([None, *players]),
            fire_cost=draw.choice([0, 3]),
            change_cost=draw.choice([0.1, 1]),
            paid_by=tuple(draw.sample(players, draw.randint(0, 2))),
        )
        for number in range(8)
    ]

    def player(name):
        own = [item.name for item in transitions if item.player == name]
        rules = [cp.Rule({t: draw.choice([0, 2, 4]) for t in own[:2]}, arcs(1, [0, 1, 2])) for _ in range(2)]
        return cp.Player(name, tuple(names), (f"goal{name}",), draw.choice([10, 100]), tuple(rules))

    cost = draw.choice(["linear", "exponential"])
    return cp.Net(tuple(places), tuple(transitions), tuple(map(player, players)), cost=cost)


def with_priorities(net, draw):
    def maybe_immediate(item):
        is_fixed = item.rate and not item.player
        if not is_fixed or draw.random() < 0.4:
            return item
        return msgspec.structs.replace(item, priority=draw.randint(1, 2), modifiers={})

    return msgspec.structs.replace(net, transitions=tuple(map(maybe_immediate, net.transitions)))
