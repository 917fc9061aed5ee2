"""Firings a second, beside rebop's Gillespie simulator on the same nets."""

import statistics

import rebop

import counterplay as cp
from benchmarks.measure import COUNTERPLAY, EXAMPLE, heading, process, row, spread, timed

RUNS = 5


def run(corpus, scratch):
    nets = {
        name: cp.read_net(corpus / f"nets/{name}.json")
        for name in ("capec63", "capec66", "capec163")
        if corpus
    }
    nets["APT29's chain"] = cp.net_from_chain(cp.read_coverage(EXAMPLE / "coverage.csv"), threats="APT29")
    nets["ring of 5,000"] = ring(5000)
    columns = "One core", "All cores", "rebop, episodes", "rebop, inner loop", "One core / inner loop"
    heading("Simulator, million firings a second", "Net", *columns)
    for name, net in nets.items():
        is_ring = name.startswith("ring")
        episodes = 100_000 if is_ring else 2_000_000
        one, every = ([speed(net, episodes, workers) for _ in range(RUNS)] for workers in (1, None))
        if is_ring:
            row(name, spread(one, 1), spread(every, 1), "", "", "")
            continue
        inner = [rebop_inner_loop(net) for _ in range(3)]
        ratio = statistics.median(one) / statistics.median(inner)
        row(
            name,
            spread(one, 1),
            spread(every, 1),
            f"{rebop_episodes(net):.2f}",
            spread(inner),
            f"{ratio:.1f}",
        )

    heading("`net simulate`, whole process", "Episodes", "Seconds", "Peak MB")
    cp.write_net(next(iter(nets.values())), scratch / "net.toml")
    for episodes in (10**4, 10**6, 10**8):
        command = [COUNTERPLAY, "net", "simulate", scratch / "net.toml", "--episodes", episodes]
        row(f"{episodes:,}", *process(command, runs=3 if episodes < 10**8 else 1, warm=False))


def speed(net, episodes, workers):
    result = cp.simulate(net, episodes=episodes, workers=workers)
    return result.firings / result.seconds / 1e6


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


def as_reactions(net):
    """The net by mass action, which is rebop's fast path. It cannot hold inhibitors or modifiers there,
    so those are left out, in rebop's favour. A species counts the firings."""
    system = rebop.Gillespie()
    for item in net.transitions:
        system.add_reaction(float(item.rate), list(item.inputs), [*item.outputs, "firings"])
    return system, {place.name: place.tokens for place in net.places if place.tokens}


def rebop_episodes(net):
    """An episode a call, through the compiled object and without the xarray wrapper."""
    system, start = as_reactions(net)
    system.gillespie.set_init(start)

    def episode(seed):
        return system.gillespie.run(1e6, 1, params={}, seed=seed, var_names=["firings"])[1]["firings"][-1]

    seconds, firings = timed(lambda: sum(map(episode, range(5000))))
    return firings / seconds / 1e6


def rebop_inner_loop(net):
    """One long call with many tokens, so that set-up counts for nothing. The faster of its two layouts."""
    system, start = as_reactions(net)
    many = {name: 50_000 * tokens for name, tokens in start.items()}
    speeds = []
    for sparse in (True, False):
        seconds, result = timed(
            lambda s=sparse: system.run(many, 1e6, 1, rng=0, sparse=s, var_names=["firings"])
        )
        speeds.append(int(result["firings"][-1]) / seconds / 1e6)
    return max(speeds)
