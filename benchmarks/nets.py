"""Nets to time: the published ones, and large ones built from copies of a small one."""

import msgspec

import counterplay as cp
from benchmarks.measure import EXAMPLE

replace = msgspec.structs.replace


def published(corpus):
    names = ("capec63", "capec66", "capec163")
    return {name: corpus / f"nets/{name}.json" for name in names} if corpus else {}


def chain():
    return cp.net_from_chain(cp.read_coverage(EXAMPLE / "coverage.csv"), threats="APT29")


def ring(transitions):
    """One token walks round a ring with shortcuts, for 200 firings on average."""
    count = transitions // 3
    steps = [
        cp.Transition(
            f"t{at}+{hop}", rate, inputs={f"p{at}": 1}, outputs={f"p{(at + hop) % count}": 1} if hop else {}
        )
        for at in range(count)
        for hop, rate in ((1, 1.5), (7, 0.49), (0, 0.01))
    ]
    return cp.Net(tuple(cp.Place(f"p{at}", tokens=int(at == 0)) for at in range(count)), tuple(steps))


def copies(net, transitions, *, at_once):
    """All under way at once, or in a row, where the first player's goal starts the next."""
    count = -(-transitions // len(net.transitions))
    start, goal = next(place.name for place in net.places if place.tokens), net.players[0].goals[0]
    places, steps = [], []
    for copy in range(count):
        names = {place.name: f"{copy}.{place.name}" for place in net.places}
        places += [
            replace(place, name=names[place.name], tokens=place.tokens * (at_once or copy == 0))
            for place in net.places
        ]
        if not at_once:
            names[goal] = f"{(copy + 1) % count}.{start}"
        for item in net.transitions:
            arcs = {
                kind: {names[place]: weight for place, weight in getattr(item, kind).items()}
                for kind in ("inputs", "outputs", "inhibitors", "modifiers")
            }
            steps.append(replace(item, name=f"{copy}.{item.name}", player=None, **arcs))
    return cp.Net(tuple(places), tuple(steps))
