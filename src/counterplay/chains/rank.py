"""Actors ranked by their chance of raising no alert, and the ways by which they pass."""

from collections.abc import Iterable

import numpy as np

from counterplay.chains import level
from counterplay.chains.build import build_model
from counterplay.chains.model import AttackerModel
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.results import MODEL, RankedActor, Ranking, Step
from counterplay.chains.trace import traced
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.knowledge.attack import Threat
from counterplay.knowledge.coverage import Coverage


@checked
def rank_chains(
    coverage: Coverage,
    *,
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    awareness: float = defaults.AWARENESS,
    novelty: float = defaults.NOVELTY,
) -> Ranking:
    """Rank actors by the chance that an attack of theirs raises no alert before exfiltration or impact.

    Args:
        coverage: The team's chance of an alert for each technique.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Plan for attacks on these platforms. By default, those that the coverage shows.
        awareness: The share of attacks in which the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty).against(coverage)
    return ranking_of(coverage, build_model(coverage.attack, profile))


def ranking_of(coverage: Coverage, model: AttackerModel) -> Ranking:
    attack, detection, trace = coverage.attack, model.detection(coverage), traced(model, model.miss(coverage))
    by_actor, still_unseen = model.by_actor(trace.unseen), np.tensordot(model.modes, trace.still_unseen, 1)
    arriving = np.insert(still_unseen[:, :-1], 0, 1, axis=1)
    survival = np.minimum(still_unseen / np.where(arriving > 0, arriving, 1), 1)
    chains, unseen = trace.chains(model), np.minimum(by_actor @ level.WEIGHTS, 1)

    def ranked(number: int) -> RankedActor:
        actor, (row, chain), steps = model.actors[number], chains[number], []
        documented, setting = attack.repertoire(actor), model.setting_of[row]
        for stage, at in chain.items():
            id_, chances = model.techniques[at], (float(detection[at, setting]), float(survival[row, stage]))
            steps.append(
                Step(model.stages[stage].key, id_, attack.full_name(id_), *chances, id_ not in documented)
            )
        return RankedActor(
            actor.id,
            actor.name,
            actor.kind,
            float(unseen[number]),
            tuple(step.technique for step in steps),
            tuple(steps),
            model.widened[number],
            actor.uses if actor.kind == "layer" else (),
            *level.interval(by_actor[number]),
            model.settings[setting],
        )

    overall = by_actor.mean(axis=0)
    low, high = level.interval(overall)
    shares = trace.used.sum(axis=0) / (level.mean(overall) or np.inf)
    return Ranking(
        unseen=level.mean(overall),
        unseen_low=low,
        unseen_high=high,
        awareness=model.awareness,
        platforms=model.platforms,
        stages=tuple(model.stages),
        reach=trace.reach(model),
        actors=tuple(ranked(row) for row in np.argsort(-unseen.round(14), kind="stable").tolist()),
        exposure={
            stage.key: {model.techniques[at]: min(float(row[at]), 1.0) for at in np.flatnonzero(row)}
            for stage, row in zip(model.stages, shares, strict=True)
        },
        notes=model.notes,
        novelty=model.novelty,
        model=MODEL,
    )
