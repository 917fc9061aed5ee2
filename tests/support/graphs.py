"""Small releases for attack graphs, and validity and the floor straight from their definitions."""

import itertools
import math
import random

import networkx as nx

from counterplay.knowledge.attack import Actor, Attack, Tactic, Technique


def release(tactics_of, uses, tactics=9):
    """Tactics are numbered from 0."""
    return Attack(
        domain="enterprise-attack",
        release="0",
        tactics=tuple(Tactic(f"TA{at}", f"t{at}", f"Tactic {at}") for at in range(tactics)),
        techniques={
            id_: Technique(id_, id_, tuple(f"t{at}" for at in own)) for id_, own in tactics_of.items()
        },
        actors={
            f"S{at}": Actor(f"S{at}", f"S{at}", "software", uses=tuple(used)) for at, used in enumerate(uses)
        },
        revoked={},
        deprecated=(),
    )


def random_release(draw):
    tactics_of = {
        f"T{1000 + at}": draw.sample(range(9), draw.choice([1, 1, 2])) for at in range(draw.randint(3, 8))
    }
    return release(
        tactics_of, [draw.sample(list(tactics_of), draw.randint(1, len(tactics_of))) for _ in range(4)]
    )


def two_families():
    """Software uses the even or the odd techniques, and never the last two of a tactic."""
    draw = random.Random(0)
    tactics_of = {f"T{1000 + 10 * tactic + at}": [tactic] for tactic in range(4) for at in range(8)}
    families = [[id_ for id_ in tactics_of if int(id_[-1]) in range(odd, 6, 2)] for odd in (0, 1)]
    return release(tactics_of, [draw.sample(families[at % 2], 9) for at in range(80)], tactics=4)


def as_networkx(graph):
    drawn = nx.DiGraph()
    drawn.add_nodes_from((at, {"technique": node.technique}) for at, node in enumerate(graph.nodes))
    drawn.add_edges_from(graph.edges)
    return drawn


def rule_of(attack, order=None):
    """Whether a tactic may come first, and whether one may follow another, by their places."""
    if order:
        return (lambda at: order.first[at] > 0), (lambda tail, head: order.steps[tail][head] > 0)
    return (lambda at: at < 6), (lambda tail, head: 1 <= head - tail <= 3)


def is_valid(graph, attack, order=None):
    may_start, may_step = rule_of(attack, order)
    places = [[tactic.key for tactic in attack.tactics].index(node.tactic) for node in graph.nodes]
    return (
        may_start(places[0])
        and all(node.tactic in attack.techniques[node.technique].tactics for node in graph.nodes)
        and len({node.technique for node in graph.nodes}) == len(graph.nodes)
        and all(may_step(places[tail], places[head]) and head not in (0, tail) for tail, head in graph.edges)
        and len(nx.descendants(as_networkx(graph), 0)) == len(graph.nodes) - 1
    )


def brute_force_floor(attack, detection, size, seen=(), order=None):
    may_start, may_step = rule_of(attack, order)

    def connects(places):
        links = nx.DiGraph(
            (a, b) for a in range(size) for b in range(size) if a == b or may_step(places[a], places[b])
        )
        return any(may_start(places[root]) and len(nx.descendants(links, root)) == size - 1 for root in links)

    return min(
        (
            1 - math.prod(1 - detection[id_] for id_ in ids)
            for ids in itertools.combinations(attack.techniques, size)
            if set(seen) <= set(ids)
            and any(
                map(
                    connects,
                    itertools.product(
                        *([int(key[1:]) for key in attack.techniques[id_].tactics] for id_ in ids)
                    ),
                )
            )
        ),
        default=None,
    )
