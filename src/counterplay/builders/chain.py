"""An actor's chain as a PNPSC net, with a phase for each stage."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from counterplay.builders.settings import DEFAULT_PLAY, PlaySettings
from counterplay.builders.stages import Branch, Stage, staged_net
from counterplay.chains.model import AttackerModel, build_model
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.rank import ranking_of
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
    """Build the net of the least seen actor's chain, with a phase for each stage.

    Args:
        coverage: The team's chance of an alert for each technique.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Keep only the techniques of these platforms.
        awareness: The chance that the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
        play: The assumptions about how an attempt plays out.
    """
    model = build_model(
        coverage.attack, AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty)
    )
    worst = ranking_of(coverage, model).actors[0]
    net = net_of(coverage, phases_of(coverage, model, worst.id, play.branches), play)
    return msgspec.structs.replace(net, name=f"{worst.name} ({worst.id})", notes=(str(play),))


def phases_of(coverage: Coverage, model: AttackerModel, actor_id: str, branches: int) -> list[Phase]:
    row = [actor.id for actor in model.actors].index(actor_id)
    documented, phases = coverage.attack.repertoire(model.actors[row]), []
    likeliest = model.likeliest(model.miss(coverage.detection))
    for stage, menu in zip(model.stages, model.menu_of[row].tolist(), strict=True):
        in_chain = model.techniques[likeliest[menu]]
        habit = _branches(model, menu, in_chain, branches)
        phases.append(Phase(stage, habit, in_chain, frozenset(habit.keys() - documented)))
    return phases


def _branches(model: AttackerModel, menu: int, in_chain: str, most: int) -> dict[str, float]:
    """The most habitual techniques. The chain's own is always one, or this would not be the chain's net."""
    span = model.span(menu)
    habit = dict(
        zip((model.techniques[at] for at in model.options[span]), model.habit[span].tolist(), strict=True)
    )
    others = sorted((technique for technique in habit if technique != in_chain), key=lambda at: -habit[at])
    kept = [in_chain, *others][: most or None]
    total = sum(habit[technique] for technique in kept)
    # Novelty's techniques are no habit, and one of them may be all that is kept.
    return {
        technique: share / total if total else 1.0 for technique, share in habit.items() if technique in kept
    }


def net_of(coverage: Coverage, phases: list[Phase], play: PlaySettings) -> Net:
    stages = [phase.as_stage(coverage) for phase in phases]
    return staged_net(stages, success=play.success, give_up=play.give_up, block=play.block)
