"""The attacks followed stage by stage: how far they get, and by which techniques."""

from typing import NamedTuple

import numpy as np

from counterplay.chains import level
from counterplay.chains.model import AttackerModel, passing
from counterplay.chains.results import Reach
from counterplay.core.arrays import Floats, Ints

AWARENESS_LEVELS = (0.0, 0.5, 1.0)
ALIKE = 1 - 1e-9  # Rounding noise must not break a tie.


class Chain(NamedTuple):
    row: int
    techniques: dict[int, int]  # by stage


class Trace(NamedTuple):
    unseen: Floats  # [row, level]
    still_unseen: Floats  # [unaware or aware, row, stage]: the chance of no alert up to its end
    used: Floats  # [row, stage, technique]: the share of all attacks that use it there, unseen

    def reach(self, model: AttackerModel) -> tuple[Reach, ...]:
        unaware, aware = np.minimum(model.weight @ self.still_unseen / len(model.actors), 1)
        return tuple(
            Reach(share, tuple(((1 - share) * unaware + share * aware).tolist()))
            for share in AWARENESS_LEVELS
        )

    def chains(self, model: AttackerModel) -> list[Chain]:
        """For each actor in its main setting, the techniques of most unseen attacks, or else its habits."""
        weight = np.where(self.used.any(axis=2, keepdims=True), self.used, model.habit)
        likeliest = (weight >= weight.max(axis=2, keepdims=True) * ALIKE).argmax(axis=2)
        has_stage, chains = weight.any(axis=2), []
        for actor in range(len(model.actors)):
            row = int((model.weight * (model.actor_of == actor)).argmax())
            stages = np.flatnonzero(has_stage[row])
            chains.append(
                Chain(row, dict(zip(stages.tolist(), likeliest[row, stages].tolist(), strict=True)))
            )
        return chains


def traced(model: AttackerModel, miss: Floats) -> Trace:
    """A technique's one chance of an alert falls at its first use."""
    quiet, menus = model.quiet(miss), model.menus
    mass, logs, used = (
        quiet * model.mass,
        np.zeros((len(model.stages), *quiet.shape)),
        np.zeros(model.habit.shape),
    )

    def follow(rates: Floats, missed: Floats, through: int) -> tuple[Floats, Floats]:
        """`rates` is [entry, stage, length]. The log of passing this stage, and the share that uses it."""
        before, after, whole = (
            passing(np.exp(-rates[:, :end].sum(axis=1)), missed) for end in (through, through + 1, None)
        )
        return np.log(after / before), -np.expm1(-rates[:, through, :, None]) * missed[:, None] / whole

    chosen = model.blocks.best_split(model.by_block(model.menu_logs(miss)))[menus.block, menus.row]
    (stealthiest, most), served = _stealthiest(model, miss), model.blocks.stages[menus.block]
    for stage in range(len(model.stages)):
        row, technique = np.nonzero(model.habit[:, stage])
        rates = model.habit[row, :, technique, None] * model.steps.T
        log, share = follow(rates, miss[technique, model.setting_of[row]], stage)
        rows, firsts = np.unique(row, return_index=True)
        is_inferred = model.inferred[:, stage, None, None]
        logs[stage, 0, rows] = np.add.reduceat(log, firsts)
        logs[stage, 1] = logs[stage, 0] * is_inferred
        used[row, stage, technique] = ((mass[0] + mass[1] * is_inferred)[row] * share).sum(axis=(1, 2))

        here = served[:, stage]
        row, is_chosen = menus.row[here], chosen[here]
        log, share = follow(served[here, :, None] * model.steps.T, most[here], stage)
        np.add.at(logs[stage, 1], row, log * is_chosen)
        np.add.at(
            used[:, stage], (row[:, None], stealthiest[here]), (mass[1, row] * share * is_chosen).sum(axis=1)
        )
    still_unseen = model.of_attacks(np.exp(logs.cumsum(axis=0))) @ level.WEIGHTS
    return Trace(model.unseen_by_row(quiet), still_unseen.transpose(1, 2, 0).clip(0, 1), used)


def _stealthiest(model: AttackerModel, miss: Floats) -> tuple[Ints, Floats]:
    """[menu, level]: the first of its techniques that are missed most, and that chance."""
    menus = model.menus
    missed, firsts = miss[menus.techniques, menus.settings], menus.starts[:-1]
    most = np.maximum.reduceat(missed, firsts)
    tied = np.where(missed == most[menus.of_entry], menus.techniques[:, None], len(miss))
    return np.minimum.reduceat(tied, firsts), most
