"""The attacker: what each actor can do at each stage, and its exact chance of raising no alert.

An attack has a length, and takes a Poisson number of steps at each stage. By habit, each step draws a
technique. An attacker who knows the coverage takes the same steps, each by the technique that is seen least.
Either way, a technique is one chance of an alert however often it is used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from counterplay.chains import level
from counterplay.chains.blocks import Blocks
from counterplay.chains.profile import AttackerProfile, inferred_techniques, threat_actors, threat_notes
from counterplay.core.arrays import Bools, Floats, Ints, starts_of
from counterplay.core.errors import InputError, listed
from counterplay.knowledge.attack import LATE_TACTICS, UNSCORED_TACTICS, Actor, Attack, Tactic, find_platforms
from counterplay.knowledge.coverage import Coverage, CoverageSummary
from counterplay.knowledge.habits import Habits, fitted_habits
from counterplay.knowledge.likeness import usage


class NoStages(InputError):
    pass


class Pools(NamedTuple):
    """Techniques that are drawn by habit. Actors that lack the same stages share a pool for them."""

    starts: Ints  # [pool + 1], into `techniques` and `unused`
    techniques: Ints
    unused: Floats  # [entry, length]: the chance that no step draws it
    drawn: Bools  # [unaware or aware, actor, pool]


class Menus(NamedTuple):
    """What an aware actor can choose from to serve a block of stages."""

    block: Ints  # [menu]
    actor: Ints
    starts: Ints  # [menu + 1], into `techniques`
    techniques: Ints  # rising within a menu
    unused: Floats  # [menu, length]: the chance that the attack skips the whole block


def passing(unused: Floats, miss: Floats) -> Floats:
    """[entry, length, level]: the chance that a technique is not used, or is used and missed."""
    return unused[:, :, None] + (1 - unused[:, :, None]) * miss[:, None, :]


@dataclass(frozen=True)
class AttackerModel:
    """Each `miss` is [technique, level], from `miss`."""

    awareness: float
    novelty: float
    actors: list[Actor]
    stages: list[Tactic]
    platforms: tuple[str, ...]
    techniques: list[str]  # the most prevalent first, so that ties go to the lowest index
    shares: Floats  # [length]
    steps: Floats  # [length, stage]: their mean number
    serves: Bools  # [stage, technique]
    habit: Floats  # [actor, stage, technique]: the chance that a step draws it
    inferred: Bools  # [actor, stage]: nothing is documented, so even an aware actor does as others do
    offered: Bools  # [actor, technique]: what it can choose when it is aware
    widened: list[tuple[str, ...]]  # [actor]: what it gains from similar actors
    notes: tuple[str, ...]

    def miss(self, coverage: Coverage | CoverageSummary) -> Floats:
        return level.misses(coverage, self.techniques)

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks.of(self.serves & self.offered.any(axis=0))

    @cached_property
    def menus(self) -> Menus:
        fits = (self.blocks.stages[:, :, None] <= self.serves).all(axis=1)
        block, actor, techniques = np.nonzero(fits[:, None] & self.offered)
        firsts = np.flatnonzero(np.diff(block * len(self.actors) + actor, prepend=-1))
        unused = np.exp(-self.steps @ self.blocks.stages.T).T[block[firsts]]
        return Menus(block[firsts], actor[firsts], np.append(firsts, len(block)), techniques, unused)

    @cached_property
    def pools(self) -> Pools:
        everyone = np.arange(len(self.actors))
        own = (self.habit > 0).any(axis=1) & self.offered
        pools = [(everyone == actor, np.flatnonzero(row)) for actor, row in enumerate(own) if row.any()]
        by_choice = len(pools)
        for served in np.unique(self.serves.T, axis=0):
            alike = (served == self.serves.T).all(axis=1)
            lacked = (self.inferred & served) @ (1 << np.arange(len(served)))
            for pattern in np.unique(lacked[lacked > 0]):
                users = lacked == pattern
                if len(members := np.flatnonzero(alike & self.habit[users.argmax()].any(axis=0))):
                    pools.append((users, members))
        drawn = np.array([[users for users, _ in pools]] * 2).transpose(0, 2, 1)
        drawn[1, :, :by_choice] = False
        starts, techniques = starts_of(at for _, at in pools), np.concatenate([at for _, at in pools])
        actor = np.repeat(drawn[0].argmax(axis=0), np.diff(starts))
        return Pools(starts, techniques, np.exp(-self.habit[actor, :, techniques] @ self.steps.T), drawn)

    def pool_logs(self, miss: Floats) -> Floats:
        """[pool, length, level]: the log of the chance of passing it."""
        pools = self.pools
        return np.log(np.multiply.reduceat(passing(pools.unused, miss[pools.techniques]), pools.starts[:-1]))

    def menu_logs(self, miss: Floats) -> Floats:
        """[menu, length, level]: the same, by the technique that is seen least."""
        menus = self.menus
        return np.log(passing(menus.unused, np.maximum.reduceat(miss[menus.techniques], menus.starts[:-1])))

    def by_block(self, menu_logs: Floats) -> Floats:
        """[block, actor, length, level], for `blocks` to choose from."""
        values = np.full((len(self.blocks.stages), len(self.actors), *menu_logs.shape[1:]), -np.inf)
        values[: len(self.stages)] = 0  # An inferred stage has no menu; its pools count instead.
        values[self.menus.block, self.menus.actor] = menu_logs
        return values

    def quiet(self, miss: Floats) -> Floats:
        """[unaware or aware, actor, length, level]: the chance of no alert, were no step an attack too."""
        logs = np.tensordot(self.pools.drawn, self.pool_logs(miss), 1)
        logs[1] += self.blocks.best_sum(self.by_block(self.menu_logs(miss)))
        return np.asarray(np.exp(logs))

    @cached_property
    def empty(self) -> float:
        """The chance of drawing no step at all. That is no attack, so `of_attacks` takes it out."""
        return float(self.shares @ np.exp(-self.steps.sum(axis=1)))

    def of_attacks(self, quiet: Floats) -> Floats:
        """From [..., length, level] to [..., level]."""
        return self.without_empty(self.shares @ quiet)

    def without_empty(self, quiet: Floats | float) -> Floats:
        beyond = np.asarray(quiet - self.empty)
        return np.where(beyond > 1e-12 * self.empty, np.minimum(beyond / (1 - self.empty), 1), 0)

    @property
    def modes(self) -> Floats:
        return np.array([1 - self.awareness, self.awareness])

    def unseen_by_actor(self, miss: Floats) -> Floats:
        """[actor, level]."""
        return np.tensordot(self.modes, self.of_attacks(self.quiet(miss)), 1)

    def unseen(self, miss: Floats) -> Floats:
        """[level]."""
        return np.asarray(self.unseen_by_actor(miss).mean(axis=0))

    def unseen_with_each(self, miss: Floats, other: Floats, techniques: Ints) -> Iterator[Floats]:
        """`unseen`, with each of `techniques` in turn missed as in `other`. It redoes only what moves."""
        pools, menus = self.pools, self.menus
        by_habit = np.tensordot(pools.drawn, self.pool_logs(miss), 1)
        blocks = self.by_block(self.menu_logs(miss))
        by_choice = self.blocks.best_sum(blocks)
        missed, firsts = miss[menus.techniques], menus.starts[:-1]
        menu_of = np.repeat(np.arange(len(firsts)), np.diff(menus.starts))
        most = np.maximum.reduceat(missed, firsts)[menu_of]
        is_most = missed == most
        is_alone = is_most & (np.add.reduceat(is_most, firsts)[menu_of] == 1)
        of_others = np.where(is_alone, np.maximum.reduceat(missed * ~is_most, firsts)[menu_of], most)
        for technique in techniques:
            entries, then = np.flatnonzero(pools.techniques == technique), other[[technique]]
            unused = pools.unused[entries]
            drawn = pools.drawn[:, :, np.searchsorted(pools.starts, entries, side="right") - 1]
            change = np.log(passing(unused, then) / passing(unused, miss[[technique]]))
            logs = by_habit + np.tensordot(drawn, change, 1)

            entries = np.flatnonzero(menus.techniques == technique)
            menu = menu_of[entries]
            actors, column = np.unique(menus.actor[menu], return_inverse=True)
            values, chosen = blocks[:, actors], by_choice.copy()
            values[menus.block[menu], column] = np.log(
                passing(menus.unused[menu], np.maximum(of_others[entries], then))
            )
            chosen[actors] = self.blocks.best_sum(values)
            logs[1] += chosen
            yield self.modes @ self.of_attacks(np.exp(logs)).mean(axis=1)


def build_model(
    attack: Attack, profile: AttackerProfile, *, late: bool = False, habits: Habits | None = None
) -> AttackerModel:
    """Of the stages up to the attacker's goal or, with `late`, of exfiltration and impact."""
    habits, actors = habits or fitted_habits(), threat_actors(attack, profile.threats)
    chosen = find_platforms(attack, profile.platforms)
    tactics = [
        tactic
        for tactic in attack.tactics
        if (tactic.key in LATE_TACTICS if late else tactic.key not in UNSCORED_TACTICS)
    ]
    # A layer may name a technique that no actor is documented to use.
    users = {id_: 1 for actor in actors for id_ in actor.uses} | attack.prevalence
    in_use = {id_: attack.techniques[id_] for id_ in users if attack.techniques[id_].runs_on(chosen)}
    keys = {key for id_ in in_use if id_ in attack.prevalence for key in in_use[id_].tactics}
    if not (stages := [tactic for tactic in tactics if tactic.key in keys]):
        raise NoStages(f"no actor uses a technique on {listed(chosen) or 'any platform'} in a scored stage.")
    keys = {stage.key for stage in stages}
    techniques = sorted(
        (id_ for id_ in in_use if not keys.isdisjoint(in_use[id_].tactics)),
        key=lambda id_: (-users[id_], id_),
    )
    serves = usage([stage.key for stage in stages], [in_use[id_].tactics for id_ in techniques]).T > 0

    weight = np.array([users[id_] * habits.lift.get(id_, 1.0) for id_ in techniques])
    known = usage(techniques, [_spelt_out(attack, attack.repertoire(actor)) for actor in actors]) > 0
    inferred = ~(known @ serves.T)
    by_anyone = usage(techniques, [attack.prevalence])[0] > 0
    habit = np.where(inferred[:, :, None], by_anyone, known[:, None]) * serves * weight

    # Guesses are common techniques, which teams detect best. As habits they would flatter the defender.
    likely = inferred_techniques(attack, actors, profile.novelty)
    guessed = (usage(techniques, likely) > 0) & ~known & ~(inferred @ serves)
    column = {id_: at for at, id_ in enumerate(techniques)}
    widened = [
        tuple(id_ for id_ in ids if id_ in column and row[column[id_]])
        for ids, row in zip(likely, guessed, strict=True)
    ]
    empty = [tactic.name for tactic in tactics if tactic not in stages]
    notes = [
        (empty, f"Stages left out, as no actor has a technique there: {listed(empty)}."),
        (
            any(widened),
            f"Repertoires are {profile.novelty:.0%} wider than documented, with techniques inferred from "
            "similar actors. `novelty=0` leaves those out.",
        ),
        (
            attack.domain != "enterprise-attack",
            "The lengths of attacks and the spread of teams' levels were measured in the Enterprise domain.",
        ),
    ]
    return AttackerModel(
        awareness=profile.awareness,
        novelty=profile.novelty,
        actors=actors,
        stages=stages,
        platforms=chosen,
        techniques=techniques,
        shares=habits.shares,
        steps=habits.steps(stages),
        serves=serves,
        habit=habit / habit.sum(axis=2, keepdims=True),
        inferred=inferred,
        offered=known | guessed,
        widened=widened,
        notes=(*threat_notes(attack, profile.threats), *(note for applies, note in notes if applies)),
    )


def _spelt_out(attack: Attack, repertoire: set[str]) -> set[str]:
    """A parent that is named without any of its sub-techniques may stand for any of them."""
    families = (attack.children[id_] for id_ in repertoire & attack.children.keys())
    return repertoire.union(*(family for family in families if repertoire.isdisjoint(family)))
