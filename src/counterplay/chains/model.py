"""The attacker's exact chance of raising no alert.

An attack has a length, and takes a Poisson number of steps at each stage. By habit, each step draws a
technique. An attacker who knows the coverage takes the same steps, each by the technique that is seen least.
Either way, a technique is one chance of an alert however often it is used. An attack keeps to one setting,
which is a set of platforms that fit together, so the model has a row for each actor in each of its settings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from counterplay.chains import level
from counterplay.chains.blocks import Blocks
from counterplay.core.arrays import Bools, Floats, Ints, starts_of
from counterplay.knowledge.attack import Actor, Tactic
from counterplay.knowledge.coverage import Coverage, CoverageSummary, correlations
from counterplay.knowledge.platforms import Setting


class Pools(NamedTuple):
    """Techniques that are drawn by habit. Rows that lack the same stages share a pool for them."""

    starts: Ints  # [pool + 1], into the entries
    techniques: Ints  # [entry]
    settings: Ints
    unused: Floats  # [entry, length]: the chance that no step draws it
    drawn: Bools  # [unaware or aware, row, pool]


class Menus(NamedTuple):
    """What an aware actor can choose from to serve a block of stages."""

    block: Ints  # [menu]
    row: Ints
    starts: Ints  # [menu + 1], into the entries
    techniques: Ints  # [entry], rising within a menu
    settings: Ints
    unused: Floats  # [menu, length]: the chance that the attack skips the whole block

    @property
    def of_entry(self) -> Ints:
        return np.repeat(np.arange(len(self.row)), np.diff(self.starts))


def passing(unused: Floats, miss: Floats) -> Floats:
    """[entry, length, level]: the chance that a technique is not used, or is used and missed."""
    return unused[:, :, None] + (1 - unused[:, :, None]) * miss[:, None, :]


@dataclass(frozen=True)
class AttackerModel:
    awareness: float
    novelty: float
    actors: list[Actor]
    stages: list[Tactic]
    platforms: tuple[str, ...]
    techniques: list[str]  # the most prevalent first, so that ties go to the lowest index
    settings: list[Setting]
    platform_of: list[list[str]]  # [technique, setting]: where it runs there
    actor_of: Ints  # [row], rising
    setting_of: Ints
    weight: Floats  # [row]: its share of its actor's attacks
    shares: Floats  # [length]
    steps: Floats  # [length, stage]: their mean number
    serves: Bools  # [stage, technique]
    habit: Floats  # [row, stage, technique]: the chance that a step draws it; a setting may lack a stage
    inferred: Bools  # [row, stage]: nothing is documented, so even an aware actor does as others do
    offered: Bools  # [row, technique]: what it can choose when it is aware
    widened: list[tuple[str, ...]]  # [actor]: what it gains from similar actors
    notes: tuple[str, ...]

    def detection(self, coverage: Coverage | CoverageSummary) -> Floats:
        """[technique, setting]."""
        there, anywhere = coverage.by_platform, coverage.detection
        return np.array(
            [
                [there[name].get(id_, anywhere[id_]) if name in there else anywhere[id_] for name in names]
                for id_, names in zip(self.techniques, self.platform_of, strict=True)
            ]
        )

    def miss(self, coverage: Coverage | CoverageSummary) -> Floats:
        """[technique, setting, level]: the chance that a use raises no alert."""
        return level.misses(
            self.detection(coverage), np.array(correlations(coverage, self.techniques))[:, None]
        )

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks.of(self.serves & self.offered.any(axis=0))

    @cached_property
    def menus(self) -> Menus:
        rows, offered = np.nonzero(self.offered)
        block, entry = np.nonzero((self.blocks.stages[:, :, None] <= self.serves).all(axis=1)[:, offered])
        row = rows[entry]
        firsts = np.flatnonzero(np.diff(block * len(self.weight) + row, prepend=-1))
        unused = np.exp(-self.steps @ self.blocks.stages.T).T[block[firsts]]
        starts = np.append(firsts, len(block))
        return Menus(block[firsts], row[firsts], starts, offered[entry], self.setting_of[row], unused)

    @cached_property
    def pools(self) -> Pools:
        everyone, is_habit = np.arange(len(self.weight)), self.habit.any(axis=1)
        own = is_habit & self.offered
        pools = [(everyone == row, np.flatnonzero(used)) for row, used in enumerate(own) if used.any()]
        by_choice = len(pools)
        for served in np.unique(self.serves.T, axis=0):
            alike = (served == self.serves.T).all(axis=1)
            lacked = (self.inferred & served) @ (1 << np.arange(len(served)))
            keys = lacked * len(self.settings) + self.setting_of
            for key in np.unique(keys[lacked > 0]):
                users = keys == key
                if len(members := np.flatnonzero(alike & is_habit[users.argmax()])):
                    pools.append((users, members))
        drawn = np.array([[users for users, _ in pools]] * 2).transpose(0, 2, 1)
        drawn[1, :, :by_choice] = False
        starts, techniques = starts_of(at for _, at in pools), np.concatenate([at for _, at in pools])
        row = np.repeat(drawn[0].argmax(axis=0), np.diff(starts))
        unused = np.exp(-self.habit[row, :, techniques] @ self.steps.T)
        return Pools(starts, techniques, self.setting_of[row], unused, drawn)

    def pool_logs(self, miss: Floats) -> Floats:
        """[pool, length, level]: the log of the chance of passing it."""
        pools = self.pools
        passed = passing(pools.unused, miss[pools.techniques, pools.settings])
        return np.log(np.multiply.reduceat(passed, pools.starts[:-1]))

    def menu_logs(self, miss: Floats) -> Floats:
        """[menu, length, level]: the same, by the technique that is seen least."""
        menus = self.menus
        most = np.maximum.reduceat(miss[menus.techniques, menus.settings], menus.starts[:-1])
        return np.log(passing(menus.unused, most))

    def by_block(self, menu_logs: Floats) -> Floats:
        """[block, row, length, level], for `blocks` to choose from."""
        values = np.full((len(self.blocks.stages), len(self.weight), *menu_logs.shape[1:]), -np.inf)
        values[: len(self.stages)] = 0  # An inferred stage has no menu; its pools count instead.
        values[self.menus.block, self.menus.row] = menu_logs
        return values

    def quiet(self, miss: Floats) -> Floats:
        """[unaware or aware, row, length, level]: the chance of no alert, were no step an attack too."""
        logs = np.tensordot(self.pools.drawn, self.pool_logs(miss), 1)
        logs[1] += self.blocks.best_sum(self.by_block(self.menu_logs(miss)))
        return np.asarray(np.exp(logs))

    @cached_property
    def empty(self) -> Floats:
        """[row]: the chance of drawing no step at all. That is no attack, so `of_attacks` takes it out."""
        return np.asarray(np.exp(-(self.habit.any(axis=2) @ self.steps.T)) @ self.shares)

    def of_attacks(self, quiet: Floats) -> Floats:
        """From [..., row, length, level] to [..., row, level]."""
        empty = self.empty[:, None]
        return np.minimum(beyond(self.shares @ quiet, empty) / (1 - empty), 1)

    @property
    def modes(self) -> Floats:
        return np.array([1 - self.awareness, self.awareness])

    @property
    def mass(self) -> Floats:
        """[unaware or aware, row, length, level]: what each entry of `quiet` counts for in the mean."""
        by_row = self.weight / (1 - self.empty) / len(self.actors)
        return np.asarray(np.einsum("m,r,k,z->mrkz", self.modes, by_row, self.shares, level.WEIGHTS))

    def unseen_by_row(self, quiet: Floats) -> Floats:
        """[row, level]."""
        return np.tensordot(self.modes, self.of_attacks(quiet), 1)

    def by_actor(self, by_row: Floats) -> Floats:
        """From [row, level] to [actor, level]."""
        firsts = np.searchsorted(self.actor_of, np.arange(len(self.actors)))
        return np.add.reduceat(self.weight[:, None] * by_row, firsts)

    def unseen_by_actor(self, miss: Floats) -> Floats:
        """[actor, level]."""
        return self.by_actor(self.unseen_by_row(self.quiet(miss)))

    def unseen(self, miss: Floats) -> Floats:
        """[level]."""
        return np.asarray(self.unseen_by_actor(miss).mean(axis=0))

    def unseen_with_each(self, miss: Floats, other: Floats, techniques: Ints) -> Iterator[Floats]:
        """`unseen`, with each of `techniques` in turn missed as in `other`. It redoes only what moves."""
        pools, menus = self.pools, self.menus
        by_habit = np.tensordot(pools.drawn, self.pool_logs(miss), 1)
        blocks = self.by_block(self.menu_logs(miss))
        by_choice = self.blocks.best_sum(blocks)
        missed, firsts, menu_of = miss[menus.techniques, menus.settings], menus.starts[:-1], menus.of_entry
        most = np.maximum.reduceat(missed, firsts)[menu_of]
        is_most = missed == most
        is_alone = is_most & (np.add.reduceat(is_most, firsts)[menu_of] == 1)
        of_others = np.where(is_alone, np.maximum.reduceat(missed * ~is_most, firsts)[menu_of], most)
        for technique in techniques:
            entries = np.flatnonzero(pools.techniques == technique)
            unused, at = pools.unused[entries], (technique, pools.settings[entries])
            drawn = pools.drawn[:, :, np.searchsorted(pools.starts, entries, side="right") - 1]
            logs = by_habit + np.tensordot(
                drawn, np.log(passing(unused, other[at]) / passing(unused, miss[at])), 1
            )

            entries = np.flatnonzero(menus.techniques == technique)
            largest = np.maximum(of_others[entries], other[technique, menus.settings[entries]])
            moves = (largest != most[entries]).any(axis=1)
            menu, chosen = menu_of[entries[moves]], by_choice.copy()
            rows, row = np.unique(menus.row[menu], return_inverse=True)
            moved = blocks[:, rows]
            moved[menus.block[menu], row] = np.log(passing(menus.unused[menu], largest[moves]))
            chosen[rows] = self.blocks.best_sum(moved)
            logs[1] += chosen
            yield self.by_actor(self.unseen_by_row(np.exp(logs))).mean(axis=0)


def beyond(quiet: Floats | float, empty: Floats | float) -> Floats:
    """What is left of `quiet` without `empty`, and exactly 0 where only rounding is."""
    return np.where(quiet - empty > 1e-12 * empty, quiet - empty, 0)
