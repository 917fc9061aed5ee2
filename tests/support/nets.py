"""An exact solver for small nets, over every reachable marking. It shares no code with the simulator."""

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
    spent = _change_rates(net, marking, rates)
    racing = []
    for item in net.transitions:
        after = {p: n - item.inputs.get(p, 0) + item.outputs.get(p, 0) for p, n in marking.items()}
        rate = rates[item.name] + sum(added for place, added in item.modifiers.items() if marking[place])
        if (
            rate > 1e-9
            and all(marking[place] >= weight for place, weight in item.inputs.items())
            and all(marking[place] < threshold for place, threshold in item.inhibitors.items())
            and all(place.bound is None or after[place.name] <= place.bound for place in net.places)
        ):
            racing.append((item, rate, (tuple(after.values()), tuple(rates.values()))))
    total = sum(rate for _, rate, _ in racing)
    for item, rate, _ in racing:
        for payer in item.payers:
            spent[payer] += item.fire_cost * rate / total
    gains = [*won, *(-cost for cost in spent.values()), 1 / total if racing else 0]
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
