"""Actors ranked by their chance of raising no alert, and the ways by which they pass."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from counterplay.chains import level
from counterplay.chains.model import AttackerModel, build_model, passing
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.results import MODEL, RankedActor, Ranking, Reach, Step
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats, Ints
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
    """Rank actors by the chance that an attack of theirs raises no alert before exfiltration or impact.

    Args:
        coverage: The team's chance of an alert for each technique.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Keep only the techniques of these platforms.
        awareness: The share of attacks in which the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty)
    return ranking_of(coverage, build_model(coverage.attack, profile))


def ranking_of(coverage: Coverage, model: AttackerModel) -> Ranking:
    attack, miss = coverage.attack, model.miss(coverage)
    by_actor, trace = model.unseen_by_actor(miss), traced(model, miss)
    still_unseen = np.tensordot(model.modes, trace.still_unseen, 1)
    arriving = np.insert(still_unseen[:, :-1], 0, 1, axis=1)
    survival = np.minimum(still_unseen / np.where(arriving > 0, arriving, 1), 1)
    likeliest, unseen = trace.likeliest(model), np.minimum(by_actor @ level.WEIGHTS, 1)

    def ranked(row: int) -> RankedActor:
        actor = model.actors[row]
        chain, documented = [model.techniques[at] for at in likeliest[row]], attack.repertoire(actor)
        steps = tuple(
            Step(
                stage.key, id_, attack.full_name(id_), coverage.detection[id_], passes, id_ not in documented
            )
            for stage, id_, passes in zip(model.stages, chain, survival[row].tolist(), strict=True)
        )
        uses = actor.uses if actor.kind == "layer" else ()
        named = actor.id, actor.name, actor.kind, float(unseen[row]), tuple(chain), steps
        return RankedActor(*named, model.widened[row], uses, *level.interval(by_actor[row]))

    overall = by_actor.mean(axis=0)
    low, high = level.interval(overall)
    shares = trace.used.mean(axis=0) / (level.mean(overall) or np.inf)
    return Ranking(
        unseen=level.mean(overall),
        unseen_low=low,
        unseen_high=high,
        awareness=model.awareness,
        platforms=model.platforms,
        stages=tuple(model.stages),
        reach=trace.reach(),
        actors=tuple(ranked(row) for row in np.argsort(-unseen.round(14), kind="stable").tolist()),
        exposure={
            stage.key: {model.techniques[at]: min(float(row[at]), 1.0) for at in np.flatnonzero(row)}
            for stage, row in zip(model.stages, shares, strict=True)
        },
        notes=model.notes,
        novelty=model.novelty,
        model=MODEL,
    )


class Trace(NamedTuple):
    still_unseen: Floats  # [unaware or aware, actor, stage]: the chance of no alert up to its end
    used: Floats  # [actor, stage, technique]: the chance that an attack uses it there, and is unseen

    def reach(self) -> tuple[Reach, ...]:
        unaware, aware = self.still_unseen.mean(axis=1)
        return tuple(
            Reach(share, tuple(((1 - share) * unaware + share * aware).tolist()))
            for share in AWARENESS_LEVELS
        )

    def likeliest(self, model: AttackerModel) -> Ints:
        """[actor, stage]: the technique by which most unseen attacks pass or, with none, the habitual one."""
        weight = np.where(self.used.any(axis=2, keepdims=True), self.used, model.habit)
        # Rounding noise must not break a tie.
        return np.asarray((weight >= weight.max(axis=2, keepdims=True) * (1 - 1e-9)).argmax(axis=2))


def traced(model: AttackerModel, miss: Floats) -> Trace:
    """Follow the attacks stage by stage. A technique's one chance of an alert falls at its first use."""
    miss, weights = miss[:, level.WEIGHTS > 0], level.WEIGHTS[level.WEIGHTS > 0]
    quiet, menus = model.quiet(miss), model.menus
    mass = quiet * (model.modes[:, None, None, None] * model.shares[:, None] * weights / (1 - model.empty))
    logs, used = np.zeros((len(model.stages), *quiet.shape)), np.zeros(model.habit.shape)

    def follow(rates: Floats, missed: Floats, through: int) -> tuple[Floats, Floats]:
        """`rates` is [entry, stage, length]. The log of passing this stage, and the share that uses it."""
        before, after, whole = (
            passing(np.exp(-rates[:, :end].sum(axis=1)), missed) for end in (through, through + 1, None)
        )
        return np.log(after / before), -np.expm1(-rates[:, through, :, None]) * missed[:, None] / whole

    chosen = model.blocks.best_split(model.by_block(model.menu_logs(miss)))[menus.block, menus.actor]
    stealthiest, served = _stealthiest(model, miss), model.blocks.stages[menus.block]
    for stage in range(len(model.stages)):
        actor, technique = np.nonzero(model.habit[:, stage])
        log, share = follow(model.habit[actor, :, technique, None] * model.steps.T, miss[technique], stage)
        by_habit = np.add.reduceat(log, np.searchsorted(actor, np.arange(len(model.actors))))
        is_inferred = model.inferred[:, stage, None, None]
        logs[stage] = by_habit, by_habit * is_inferred
        used[actor, stage, technique] = ((mass[0] + mass[1] * is_inferred)[actor] * share).sum(axis=(1, 2))

        here = served[:, stage]
        actor, technique = menus.actor[here], stealthiest[here]
        log, share = follow(
            served[here, :, None] * model.steps.T, np.take_along_axis(miss, technique, axis=0), stage
        )
        np.add.at(logs[stage, 1], actor, log * chosen[here])
        np.add.at(
            used[:, stage], (actor[:, None], technique), (mass[1, actor] * share * chosen[here]).sum(axis=1)
        )
    return Trace(
        (model.of_attacks(np.exp(logs.cumsum(axis=0))) @ weights).transpose(1, 2, 0).clip(0, 1), used
    )


def _stealthiest(model: AttackerModel, miss: Floats) -> Ints:
    """[menu, level]: the first of its techniques that are missed most."""
    menus = model.menus
    missed, firsts = miss[menus.techniques], menus.starts[:-1]
    largest = np.repeat(np.maximum.reduceat(missed, firsts), np.diff(menus.starts), axis=0)
    return np.minimum.reduceat(np.where(missed == largest, menus.techniques[:, None], len(miss)), firsts)
