"""An actor's chain as a PNPSC net, with a phase for each stage."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.builders.settings import DEFAULT_PLAY, PlaySettings
from counterplay.builders.stages import Branch, Stage, staged_net
from counterplay.chains.build import build_model
from counterplay.chains.model import AttackerModel
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.rank import ranking_of
from counterplay.chains.trace import traced
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.knowledge.attack import Tactic, Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.model.net import Net


class Phase(NamedTuple):
    stage: Tactic
    habit: dict[str, float]  # each branch's technique and its attempt rate; these sum to 1
    in_chain: str  # the technique of the actor's likeliest unseen chain
    inferred: frozenset[str]  # those that ATT&CK does not say the actor uses

    def name(self, *parts: str) -> str:
        """Places and transitions are named like "execution/T1059.001/detect"."""
        return "/".join([self.stage.key, *parts])

    def as_stage(self, coverage: Coverage) -> Stage:
        def branch(technique: str, rate: float) -> Branch:
            title = coverage.attack.full_name(technique) + " (inferred)" * (technique in self.inferred)
            return Branch(technique, title, rate, coverage.detection[technique])

        return Stage(self.stage.key, self.stage.name, [branch(*item) for item in self.habit.items()])


@checked
def net_from_chain(
    coverage: Coverage,
    *,
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    awareness: float = defaults.AWARENESS,
    novelty: float = defaults.NOVELTY,
    play: PlaySettings = DEFAULT_PLAY,
) -> Net:
    """Build the net of the least seen actor's chain, which crosses every stage.

    Args:
        coverage: The team's chance of an alert for each technique.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Plan for attacks on these platforms. By default, those that the coverage shows.
        awareness: The share of attacks in which the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
        play: The assumptions about how an attempt plays out.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty).against(coverage)
    model = build_model(coverage.attack, profile)
    worst = ranking_of(coverage, model).actors[0]
    net = net_of(coverage.on(worst.platforms), phases_of(coverage, model, worst.id, play.branches), play)
    return msgspec.structs.replace(net, name=f"{worst.name} ({worst.id})", notes=(str(play),))


def phases_of(coverage: Coverage, model: AttackerModel, actor_id: str, branches: int) -> list[Phase]:
    """A technique is one chance of an alert, so it has one phase, and may spare the attacker a later one."""
    actor = [actor.id for actor in model.actors].index(actor_id)
    documented = coverage.attack.repertoire(model.actors[actor])
    row, chain = traced(model, model.miss(coverage)).chains(model)[actor]
    phases, taken, played = [], set(chain.values()), set[int]()
    for column, in_chain in chain.items():
        if in_chain not in played:
            played.add(in_chain)
            habit = model.habit[row, column]
            choices = np.flatnonzero((habit > 0) | (model.offered[row] & model.serves[column])).tolist()
            others = sorted((at for at in choices if at not in taken), key=lambda at: -habit[at])
            kept = sorted([in_chain, *others][: branches or None])
            taken.update(kept)
            # Novelty's techniques are no habit, and they may be all that is kept.
            shares = habit[kept] / habit[kept].sum() if habit[kept].any() else np.equal(kept, in_chain) * 1.0
            rates = {model.techniques[at]: share for at, share in zip(kept, shares.tolist(), strict=True)}
            phases.append(
                Phase(
                    model.stages[column],
                    rates,
                    model.techniques[in_chain],
                    frozenset(rates.keys() - documented),
                )
            )
    return phases


def net_of(coverage: Coverage, phases: list[Phase], play: PlaySettings) -> Net:
    stages = [phase.as_stage(coverage) for phase in phases]
    return staged_net(stages, success=play.success, give_up=play.give_up, block=play.block)
