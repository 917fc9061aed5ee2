"""Actors ranked by their chance of crossing every stage with no alert."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from counterplay.chains.model import AttackerModel, build_model
from counterplay.chains.profile import AttackerProfile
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
    """Rank actors by their chance of crossing every stage with no alert.

    Args:
        coverage: The team's chance of an alert for each technique.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Keep only the techniques of these platforms.
        awareness: The chance that the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty)
    return ranking_of(coverage, build_model(coverage.attack, profile))


def ranking_of(coverage: Coverage, model: AttackerModel) -> Ranking:
    miss = model.miss(coverage.detection)
    survival = model.survival(miss)
    unseen = survival.prod(axis=1)
    likeliest = model.likeliest(miss)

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
        awareness=model.awareness,
        platforms=model.platforms,
        stages=tuple(model.stages),
        reach=reach_by_awareness(model, miss),
        actors=tuple(ranked(row) for row in np.argsort(-unseen, kind="stable").tolist()),
        exposure=_exposure(model, model.contributions(miss), unseen),
        notes=model.notes,
        novelty=model.novelty,
    )


def reach_by_awareness(model: AttackerModel, miss: Floats) -> tuple[Reach, ...]:
    return tuple(
        Reach(
            level, tuple(replace(model, awareness=level).survival(miss).cumprod(axis=1).mean(axis=0).tolist())
        )
        for level in AWARENESS_LEVELS
    )


def _exposure(model: AttackerModel, added: Floats, unseen: Floats) -> dict[str, dict[str, float]]:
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
