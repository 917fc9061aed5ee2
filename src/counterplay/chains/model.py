"""The exact attacker model: what each actor can choose at each stage, and its chance of passing unseen."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from counterplay.chains.profile import AttackerProfile, inferred_techniques, threat_actors, threat_notes
from counterplay.core.arrays import Bools, Floats, Ints, starts_of
from counterplay.core.errors import InputError, listed
from counterplay.knowledge.attack import UNSCORED_TACTICS, Actor, Attack, Tactic, find_platforms


@dataclass(frozen=True)
class AttackerModel:
    """A menu is the set of techniques open to an actor at a stage. Actors with equal menus share one."""

    awareness: float
    novelty: float
    actors: list[Actor]
    stages: list[Tactic]
    platforms: tuple[str, ...]
    techniques: list[str]  # the most prevalent first, so that ties go to the lowest index
    menu_of: Ints  # [actor, stage]
    starts: Ints  # [menu + 1], into `options` and `habit`
    options: Ints  # technique indexes, rising within a menu
    habit: Floats  # q(t) of each option
    inferred: Bools  # [menu]: the actor has nothing documented at this stage
    widened: list[tuple[str, ...]]  # [actor]: what its menus gain from similar actors
    notes: tuple[str, ...]

    def span(self, menu: int) -> slice:
        return slice(self.starts[menu], self.starts[menu + 1])

    @cached_property
    def menu_of_option(self) -> Ints:
        return np.repeat(np.arange(len(self.inferred)), np.diff(self.starts))

    def miss(self, detection: Mapping[str, float]) -> Floats:
        """1 - d of each technique."""
        return np.array([1 - detection[technique] for technique in self.techniques])

    @cached_property
    def menu_awareness(self) -> Floats:
        return np.where(self.inferred, 0.0, float(self.awareness))

    def contributions(self, miss: Floats) -> Floats:
        """What each option adds to its menu's s(a, k)."""
        aware = self.menu_awareness
        missed = miss[self.options]
        added: Floats = (1 - aware[self.menu_of_option]) * self.habit * missed
        stealthiest = self.first_largest(missed)
        added[stealthiest] += aware * missed[stealthiest]
        return added

    def first_largest(self, values: Floats) -> Ints:
        """Per menu, the option with the largest value; rounding noise does not break a tie."""
        largest = np.maximum.reduceat(values, self.starts[:-1])
        tied = np.flatnonzero(values >= largest[self.menu_of_option] * (1 - 1e-14))
        return tied[np.searchsorted(tied, self.starts[:-1])]

    def likeliest(self, miss: Floats) -> Ints:
        """[menu]: the technique by which most of its unseen attacks pass."""
        return self.options[self.first_largest(self.contributions(miss))]

    def survival(self, miss: Floats) -> Floats:
        """s(a, k), as [actor, stage]."""
        by_menu = np.add.reduceat(self.contributions(miss), self.starts[:-1])
        return np.minimum(by_menu, 1.0)[self.menu_of]

    def unseen(self, miss: Floats) -> float:
        return float(self.survival(miss).prod(axis=1).mean())


def build_model(attack: Attack, profile: AttackerProfile) -> AttackerModel:
    threats, novelty = profile.threats, profile.novelty
    actors = threat_actors(attack, threats)
    # A layer may name a technique that no actor is documented to use.
    users = {id_: 1 for actor in actors for id_ in actor.uses} | attack.prevalence
    chosen = find_platforms(attack, profile.platforms)
    techniques = sorted(
        (id_ for id_ in users if attack.techniques[id_].runs_on(chosen)),
        key=lambda id_: (-users[id_], id_),
    )
    in_tactic = {
        tactic: [
            index for index, id_ in enumerate(techniques) if tactic.key in attack.techniques[id_].tactics
        ]
        for tactic in attack.tactics
        if tactic.key not in UNSCORED_TACTICS
    }
    stages = [
        tactic
        for tactic, members in in_tactic.items()
        if any(techniques[at] in attack.prevalence for at in members)
    ]
    if not stages:
        raise InputError(
            f"no actor uses a technique on {listed(chosen) or 'any platform'} in a scored stage."
        )

    menus: dict[tuple[bool, tuple[int, ...], frozenset[int]], int] = {}
    menu_of = np.empty((len(actors), len(stages)), np.int64)
    widened = []
    for row, likely in enumerate(inferred_techniques(attack, actors, novelty)):
        repertoire = attack.repertoire(actors[row])
        wider, offered = repertoire.union(likely), set[str]()
        for column, stage in enumerate(stages):
            own = [index for index in in_tactic[stage] if techniques[index] in wider]
            # A stage with nothing documented keeps all its techniques: guesses alone would narrow it.
            if repertoire.isdisjoint(techniques[index] for index in own):
                own = []
            guessed = frozenset(index for index in own if techniques[index] not in repertoire)
            offered.update(techniques[index] for index in guessed)
            menu = own or [at for at in in_tactic[stage] if techniques[at] in attack.prevalence]
            menu_of[row, column] = menus.setdefault((not own, tuple(menu), guessed), len(menus))
        widened.append(tuple(id_ for id_ in likely if id_ in offered))

    starts = starts_of(members for _, members, _ in menus)
    options = np.array([index for _, members, _ in menus for index in members], np.int64)
    prevalence = np.array([users[id_] for id_ in techniques], np.float64)[options]
    # Guesses are common techniques, which teams detect best. As habits they would flatter the defender.
    prevalence *= [index not in guessed for _, members, guessed in menus for index in members]
    empty = [tactic.name for tactic in in_tactic if tactic not in stages]
    notes = [
        (empty, f"Stages left out, as no actor has a technique there: {listed(empty)}."),
        (
            any(widened),
            f"Repertoires are {novelty:.0%} wider than documented, with techniques inferred from similar "
            "actors. `novelty=0` leaves those out.",
        ),
    ]
    return AttackerModel(
        awareness=profile.awareness,
        novelty=novelty,
        actors=actors,
        stages=stages,
        platforms=chosen,
        techniques=techniques,
        menu_of=menu_of,
        starts=starts,
        options=options,
        habit=prevalence / np.repeat(np.add.reduceat(prevalence, starts[:-1]), np.diff(starts)),
        inferred=np.array([inferred for inferred, *_ in menus]),
        widened=widened,
        notes=(*threat_notes(attack, threats), *(note for applies, note in notes if applies)),
    )
