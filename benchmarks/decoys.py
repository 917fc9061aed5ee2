"""The decoy engine: batches of small games beside QuantEcon, and single large games."""

import csv
import json
from functools import partial
from importlib import resources

import numba
import numpy as np
from quantecon.optimize import minmax
from scipy.optimize import linprog
from scipy.sparse import coo_array

import counterplay as cp
from benchmarks.large_networks import SHAPES, make_acyclic, make_large
from benchmarks.measure import COUNTERPLAY, heading, process, row, spread, timed
from counterplay.decoys.path_reward.game import build_topology, make_game, node_values
from counterplay.decoys.path_reward.matrix import list_paths, reward_matrices
from counterplay.decoys.path_reward.topologies import random_topology

SEED = 2027
GAMES, PEER_GAMES, PEER_CHUNK = 100_000, 10_000, 20
TOPOLOGY = resources.files("counterplay.reproduce") / "topology.csv"


def run_batches(_corpus, scratch):
    columns = "Edges", "Paths", "Ours", "QuantEcon, matrix given", "With its matrix", "Ratio", "To HiGHS"
    heading("Microseconds a game on one core, 30 nodes", "Topology", *columns)
    draw = np.random.default_rng(SEED)
    networks = {"of `reproduce decoys`": cp.read_network(TOPOLOGY)} | {
        f"random {number}": random_topology(draw, 30, entries=1, targets=3, edges=edges, span=span)
        for number, (edges, span) in enumerate([(40, 12), (45, 8), (50, 12), (50, 8), (60, 10)], 1)
    }
    for name, network in networks.items():
        runs = [cp.learn.decoy_games(network, GAMES, seed=seed, workers=1) for seed in range(3)]
        ours, (topology, _) = [1e6 * item.seconds / GAMES for item in runs], build_topology(network)
        paths = list_paths(topology)
        solving, whole = min(
            _quantecon(runs[0][:PEER_GAMES], topology, paths, flip) for flip in (False, True)
        )
        sizes, resolved = (len(network.edges), paths.crosses.shape[1] - 1), sum(r.resolved for r in runs)
        row(
            name,
            *sizes,
            spread(ours, 1),
            f"{solving:.1f}",
            f"{whole:.1f}",
            f"{whole / np.median(ours):.1f}",
            resolved,
        )
    heading("`decoys dataset`, whole process", "Games", "Seconds", "Peak MB")
    command = [COUNTERPLAY, "decoys", "dataset", TOPOLOGY, "--games", GAMES, "--out", scratch / "games"]
    row(f"{GAMES:,}", *process(command, runs=3))


@numba.njit
def _minmax_each(matrices):
    return np.array([minmax(matrix)[0] for matrix in matrices])


def _quantecon(games, topology, paths, flip):
    """It gets a compiled loop, our compiled matrices, and either player as the rows."""
    values, building, solving = [], 0.0, 0.0
    _minmax_each(np.ones((1, 2, 2)))
    for chunk in np.array_split(games.node_values, len(games) // PEER_CHUNK):
        seconds, matrices = timed(
            partial(reward_matrices, make_game(topology, chunk, games.payoffs, 1), paths)
        )
        matrices = np.ascontiguousarray(-matrices.transpose(0, 2, 1)) if flip else matrices
        spent, found = timed(partial(_minmax_each, matrices))
        building, solving = building + seconds, solving + spent
        values.append(-found if flip else found)
    assert np.allclose(np.concatenate(values), games.value, atol=1e-6)
    return 1e6 * solving / len(games), 1e6 * (solving + building) / len(games)


def run_interception(_corpus, scratch):
    title = "`decoys place`, whole process: seconds, peak MB, gap / loss"
    heading(title, "Edges", "Network", "k = 5", "k = 10", "k = 20")
    _place(_saved(make_large("random", 10_000, seed=0), scratch), "--decoys", 20)  # Compiles the kernels.
    for edges in (10_000, 100_000, 1_000_000):
        for shape in SHAPES:
            path = _saved(make_large(shape, edges, seed=SEED), scratch)
            row(f"{edges:,}", shape, *(_place(path, "--decoys", decoys) for decoys in (5, 10, 20)))
    for seed in range(SEED + 1, SEED + 5):
        path = _saved(make_large("directory", 100_000, seed=seed), scratch)
        row("100,000", "another directory", "", "", _place(path, "--decoys", 20))
    for shape in SHAPES:
        path = _saved(make_large(shape, 100_000, seed=SEED, imperfect=True), scratch)
        row("100,000", f"{shape}, imperfect", "", _place(path, "--decoys", 10), "")


def run_path_reward(_corpus, scratch):
    columns = "`place_decoys`, seconds", "A plain LP on HiGHS", "Whole process: seconds, MB, gap / pay-off"
    heading("Path reward, 90,000 edges, k = 20", "Network", *columns)
    for shape, even in (("layered", False), ("random", False), ("layered", True), ("random", True)):
        document = make_acyclic(shape, 90_000, seed=SEED, even=even)
        whole = _place(_saved(document, scratch), "--decoys", 20, "--game", "path-reward")
        network = cp.network_from_node_link(document)
        runs = [timed(partial(cp.place_decoys, network, 20, game="path-reward")) for _ in range(3)]
        seconds, value = timed(partial(_plain_lp, network, 20))
        assert value is None or abs(value - runs[0][1].value) < 1e-4
        plain = f"{seconds:.1f}" if value is not None else "over 60"
        row(shape + ", equal values" * even, spread([seconds for seconds, _ in runs]), plain, whole)


def _plain_lp(network, decoys):
    """One LP over every arc on a route. Its columns: coverage, potentials, and the entries' pay-offs."""
    topology, _ = build_topology(network)
    game = make_game(topology, node_values(network), cp.Payoffs(), decoys)
    arcs, nodes, entries = (np.arange(len(of)) for of in (topology.tails, network.nodes, topology.entries))
    first, last = len(arcs), len(arcs) + len(entries)
    cells = [
        (arcs, first + topology.tails, 1),
        (arcs, first + topology.heads, -1),
        (arcs, arcs, -game.gain),
        (first + entries, first + len(nodes) + entries, 1),
        (first + entries, first + topology.entries, -1),
        (last, arcs, 1),
    ]
    rows, columns, values = np.hstack([np.broadcast_arrays(*cell) for cell in cells])
    solved = linprog(
        np.concatenate([np.full(first, game.placement_cost), 0 * nodes, -topology.shares]),
        coo_array((values, (rows.astype(int), columns.astype(int)))),
        np.concatenate([game.bare, 0 * entries, [decoys]]),
        bounds=[(0, 1)] * first
        + [(None, 0 if is_target else None) for is_target in topology.is_target]
        + [(None, 0)] * len(entries),
        options={"time_limit": 60},
    )
    return -solved.fun if solved.success else None


def _saved(document, scratch):
    with (path := scratch / "network.csv").open("w", newline="") as file:
        rows = document["nodes"] + document["edges"]
        writer = csv.DictWriter(file, list(dict.fromkeys(key for item in rows for key in item)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def _place(path, *options):
    printed = path.with_suffix(".json")
    seconds, memory = process(
        [COUNTERPLAY, "decoys", "place", path, *options, "--json"], runs=1, warm=False, printed=printed
    )
    plan = json.loads(printed.read_text())
    return f"{float(seconds):.1f}, {memory}, {plan['gap'] / max(abs(plan['value']), 1e-9):.2%}"
