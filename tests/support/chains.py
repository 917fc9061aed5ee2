"""Small ATT&CK releases, and the chain model written straight from its definition."""

import itertools
import math

from counterplay.knowledge.attack import Actor, Attack, Tactic, Technique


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
    ids = [f"T{1000 + number}" for number in range(draw.randint(4, 11))]
    tactics_of = {id_: draw.sample("abc", draw.choice([1, 1, 2])) for id_ in ids}
    uses = {f"G{number}": draw.sample(ids, draw.randint(1, len(ids))) for number in range(draw.randint(1, 4))}
    return make_attack(tactics_of, uses)


def plain_unseen(attack, actors, detection, awareness):
    def n(technique):
        return sum(technique in actor.uses for actor in attack.actors.values())

    def stage(actor, key):
        used = set(actor.uses).union(*(attack.actors[campaign].uses for campaign in actor.campaigns))
        in_tactic = [id_ for id_, technique in attack.techniques.items() if key in technique.tactics]
        own = [id_ for id_ in in_tactic if id_ in used]
        choices = {id_: count for id_ in own or in_tactic if (count := n(id_))}
        if not choices:
            return 1.0
        aware = awareness if own else 0
        by_habit = sum(count * (1 - detection[id_]) for id_, count in choices.items()) / sum(choices.values())
        return aware * max(1 - detection[id_] for id_ in choices) + (1 - aware) * by_habit

    unscored = {"reconnaissance", "resource-development", "exfiltration", "impact"}
    keys = [tactic.key for tactic in attack.tactics if tactic.key not in unscored]
    return sum(math.prod(stage(attack.actors[id_], key) for key in keys) for id_ in actors) / len(actors)


def brute_force_fix(coverage, actors, awareness, budget, to):
    detection, ids = coverage.detection, list(coverage.detection)
    raised = {id_: max(detection[id_], min(to, coverage.ceiling.get(id_, 1))) for id_ in ids}
    return min(
        plain_unseen(coverage.attack, actors, detection | {id_: raised[id_] for id_ in plan}, awareness)
        for size in range(len(ids) + 1)
        for plan in itertools.combinations(ids, size)
        if sum(coverage.effort.get(id_, 1) for id_ in plan) <= budget
    )
