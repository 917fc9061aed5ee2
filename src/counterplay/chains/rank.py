"""Actors ranked by their chance of crossing every stage with no alert."""

from collections.abc import Iterable

import numpy as np

from counterplay.chains.model import ChainModel, build_model
from counterplay.chains.results import RankedActor, Ranking, Reach, Step
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Threat
from counterplay.knowledge.coverage import Coverage

AWARENESS_LEVELS = (0.0, 0.5, 1.0)


@checked
def rank_chains(
    coverage: Coverage,
    *,
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    awareness: float = defaults.AWARENESS,
    novelty: float = defaults.NOVELTY,
) -> Ranking:
    """Rank the threat profile. `awareness` is the chance that the attacker knows the coverage.

    `novelty` widens each repertoire by that share, with techniques that similar actors use.
    """
    model = build_model(coverage.attack, threats, platforms, novelty)
    miss = model.miss(coverage.detection)
    survival = model.survival(miss, awareness)
    unseen = survival.prod(axis=1)
    added = model.contributions(miss, awareness)
    likeliest = model.options[model.first_largest(added)]

    def ranked(row: int) -> RankedActor:
        steps = []
        for stage, menu, passes in zip(model.stages, model.menu_of[row], survival[row].tolist(), strict=True):
            id_ = model.techniques[likeliest[menu]]
            name, inferred = (
                coverage.attack.full_name(id_),
                bool(model.inferred[menu]) or id_ in model.widened[row],
            )
            steps.append(Step(stage.key, id_, name, coverage.detection[id_], passes, inferred))
        actor, chain = model.actors[row], tuple(step.technique for step in steps)
        uses = actor.uses if actor.kind == "layer" else ()
        return RankedActor(
            actor.id,
            actor.name,
            actor.kind,
            float(unseen[row]),
            chain,
            tuple(steps),
            model.widened[row],
            uses,
        )

    return Ranking(
        unseen=float(unseen.mean()),
        awareness=awareness,
        platforms=model.platforms,
        stages=tuple(model.stages),
        reach=reach_by_awareness(model, miss),
        actors=tuple(ranked(row) for row in np.argsort(-unseen, kind="stable").tolist()),
        exposure=_exposure(model, added, unseen),
        notes=model.notes,
        novelty=novelty,
    )


def reach_by_awareness(model: ChainModel, miss: Floats) -> tuple[Reach, ...]:
    return tuple(
        Reach(level, tuple(model.survival(miss, level).cumprod(axis=1).mean(axis=0).tolist()))
        for level in AWARENESS_LEVELS
    )


def _exposure(model: ChainModel, added: Floats, unseen: Floats) -> dict[str, dict[str, float]]:
    shares = np.zeros((len(model.stages), len(model.techniques)))
    for row in np.flatnonzero(unseen):
        for column, menu in enumerate(model.menu_of[row]):
            span = model.span(menu)
            shares[column, model.options[span]] += (
                unseen[row] / unseen.sum() * added[span] / added[span].sum()
            )
    return {
        stage.key: {model.techniques[index]: float(row[index]) for index in np.flatnonzero(row)}
        for stage, row in zip(model.stages, shares, strict=True)
    }
