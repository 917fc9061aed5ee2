"""Small ATT&CK releases, and the chain model written straight from its definition."""

import itertools
import math
from statistics import NormalDist

import numpy as np

from counterplay.knowledge.attack import Actor, Attack, Tactic, Technique
from counterplay.knowledge.habits import fitted_habits
from counterplay.knowledge.measured import measured


def make_attack(tactics_of, uses):
    keys = sorted({key for tactics in tactics_of.values() for key in tactics})
    return Attack(
        domain="enterprise-attack",
        release="0",
        tactics=tuple(Tactic(key, key, key) for key in keys),
        techniques={id_: Technique(id_, id_, tuple(tactics)) for id_, tactics in tactics_of.items()},
        actors={id_: Actor(id_, id_, "group", uses=tuple(used)) for id_, used in uses.items()},
        revoked={},
        deprecated=(),
    )


def random_attack(draw):
    ids = [f"T{1000 + number}" for number in range(draw.randint(4, 9))]
    tactics_of = {id_: draw.sample("abc", draw.choice([1, 1, 1, 2, 2, 3])) for id_ in ids}
    uses = {f"G{number}": draw.sample(ids, draw.randint(1, len(ids))) for number in range(draw.randint(1, 4))}
    return make_attack(tactics_of, uses)


def stages_of(attack, actor, platform=None):
    """For each stage: the chance that a step draws each technique, and whether they are the actor's own."""
    used = set(actor.uses).union(*(attack.actors[campaign].uses for campaign in actor.campaigns))
    for parent in list(used):
        family = {id_ for id_ in attack.techniques if id_.startswith(f"{parent}.")}
        used |= set() if family & used else family
    stages = {}
    for tactic in attack.tactics:
        weights = {
            id_: attack.prevalence[id_] * fitted_habits().lift.get(id_, 1)
            for id_, technique in attack.techniques.items()
            if tactic.key in technique.tactics and attack.prevalence[id_]
            if platform in (None, *technique.platforms)
        }
        own = {id_: weight for id_, weight in weights.items() if id_ in used}
        if weights and tactic.key not in ("reconnaissance", "resource-development", "exfiltration", "impact"):
            total = sum((own or weights).values())
            stages[tactic] = {id_: weight / total for id_, weight in (own or weights).items()}, bool(own)
    return stages


def plain_unseen(attack, actors, detection, awareness, scaled=(), platform=None):
    """The aware attacker tries every way to give each stage one technique."""
    levels, weights = np.polynomial.hermite_e.hermegauss(7)

    def missed(id_):
        rho, normal = measured().level_and_scale if id_ in scaled else measured().level, NormalDist()
        if not 0 < (d := detection[id_]) < 1:
            return np.full(7, 1.0 - d)
        return np.array(
            [normal.cdf((normal.inv_cdf(1 - d) + rho**0.5 * z) / (1 - rho) ** 0.5) for z in levels]
        )

    miss = {id_: missed(id_) for id_ in detection}

    def quiet(draws, steps):
        rates = {}
        for draw, mean in zip(draws, steps, strict=True):
            for id_, share in draw.items():
                rates[id_] = rates.get(id_, 0) + mean * share
        return math.prod(math.exp(-rate) - math.expm1(-rate) * miss[id_] for id_, rate in rates.items())

    def unseen(actor):
        stages, total, empty = stages_of(attack, actor, platform), 0, 0
        choices = [[{id_: 1} for id_ in draw] if own else [draw] for draw, own in stages.values()]
        for share, steps in zip(fitted_habits().shares, fitted_habits().steps(list(stages)), strict=True):
            by_habit = quiet([draw for draw, _ in stages.values()], steps)
            chains = itertools.product(*choices) if awareness else ()
            aware = np.max([0 * by_habit, *(quiet(chain, steps) for chain in chains)], axis=0)
            total += share * ((1 - awareness) * by_habit + awareness * aware) @ weights / weights.sum()
            empty += share * math.exp(-steps.sum())
        return (total - empty) / (1 - empty)

    return sum(unseen(attack.actors[id_]) for id_ in actors) / len(actors)


def brute_force_fix(coverage, actors, awareness, budget, to):
    detection, attack = coverage.detection, coverage.attack
    raised = {id_: max(detection[id_], min(to, coverage.ceiling.get(id_, 1))) for id_ in detection}
    effort = {id_: coverage.effort.get(id_, 1) for id_ in detection}
    return min(
        plain_unseen(
            attack, actors, detection | {id_: raised[id_] for id_ in plan}, awareness, coverage.scaled
        )
        for size in range(len(effort) + 1)
        for plan in itertools.combinations(effort, size)
        if (left := budget - sum(effort[id_] for id_ in plan)) >= 0
        if all(effort[id_] > left for id_ in effort if id_ not in plan)  # More never does worse.
    )
