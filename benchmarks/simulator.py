"""Firings a second, beside rebop's Gillespie simulator on the same nets."""

import statistics

import rebop

import counterplay as cp
from benchmarks.measure import COUNTERPLAY, heading, process, row, spread, timed
from benchmarks.nets import chain, copies, published, ring

RUNS = 5


def run(corpus, scratch):
    nets = {name: cp.read_net(path) for name, path in published(corpus).items()} | {"APT29's chain": chain()}
    small = next(iter(nets))
    large = {
        "5,000 transitions, a ring": (ring(5000), 100_000),
        f"5,000, {small} in a row": (copies(nets[small], 5000, at_once=False), 2_000_000),
        f"5,000, {small} side by side": (copies(nets[small], 5000, at_once=True), 10_000),
    }
    columns = "One core", "All cores", "rebop, episodes", "rebop, inner loop", "One core / inner loop"
    heading("Simulator, million firings a second", "Net", *columns)
    for name, net in nets.items():
        one, every = ([speed(net, 2_000_000, workers) for _ in range(RUNS)] for workers in (1, None))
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
    for name, (net, episodes) in large.items():
        one, every = ([speed(net, episodes, workers) for _ in range(RUNS)] for workers in (1, None))
        row(name, spread(one, 1), spread(every, 1), "", "", "")

    heading("`net simulate`, whole process", "Episodes", "Seconds", "Peak MB")
    cp.write_net(next(iter(nets.values())), scratch / "net.toml")
    for episodes in (10**4, 10**6, 10**8):
        command = [COUNTERPLAY, "net", "simulate", scratch / "net.toml", "--episodes", episodes]
        row(f"{episodes:,}", *process(command, runs=3 if episodes < 10**8 else 1, warm=False))


def speed(net, episodes, workers):
    result = cp.simulate(net, episodes=episodes, workers=workers)
    return result.firings / result.seconds / 1e6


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
