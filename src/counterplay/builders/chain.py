"""An actor's chain as a PNPSC net, with a phase for each stage."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from counterplay.builders.settings import DEFAULT_PLAY, PlaySettings
from counterplay.builders.stages import Branch, Stage, staged_net
from counterplay.chains.model import ChainModel, build_model
from counterplay.chains.rank import rank_chains
from counterplay.chains.results import RankedActor, Ranking
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.knowledge.attack import Tactic, Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.model.net import Net


class Phase(NamedTuple):
    stage: Tactic
    habit: dict[str, float]  # each branch's technique and its attempt rate; these sum to 1
    inferred: frozenset[str]  # those that ATT&CK does not say the actor uses

    def name(self, *parts: str) -> str:
        """Places and transitions are named like "execution/T1059.001/detect"."""
        return "/".join([self.stage.key, *parts])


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
    """The net of the worst actor among `threats`."""
    ranking = rank_chains(
        coverage, threats=threats, platforms=platforms, awareness=awareness, novelty=novelty
    )
    worst = ranking.actors[0]
    return build_chain_net(coverage, worst, phases_of(coverage, worst, ranking, play.branches), play)


def phases_of(coverage: Coverage, actor: RankedActor, ranking: Ranking, branches: int) -> list[Phase]:
    model = build_model(coverage.attack, [actor.threat], ranking.platforms, ranking.novelty)
    documented, phases = coverage.attack.repertoire(model.actors[0]), []
    for stage, menu, technique in zip(model.stages, model.menu_of[0], actor.chain, strict=True):
        habit = _branches(model, int(menu), technique, branches)
        phases.append(Phase(stage, habit, frozenset(habit.keys() - documented)))
    return phases


def _branches(model: ChainModel, menu: int, in_chain: str, most: int) -> dict[str, float]:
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


def build_chain_net(coverage: Coverage, actor: RankedActor, phases: list[Phase], play: PlaySettings) -> Net:
    def branch(phase: Phase, technique: str) -> Branch:
        title = coverage.attack.full_name(technique) + " (inferred)" * (technique in phase.inferred)
        return Branch(technique, title, phase.habit[technique], coverage.detection[technique])

    stages = [
        Stage(phase.stage.key, phase.stage.name, [branch(phase, technique) for technique in phase.habit])
        for phase in phases
    ]
    net = staged_net(stages, success=play.success, give_up=play.give_up, block=play.block)
    return msgspec.structs.replace(net, name=f"{actor.name} ({actor.id})", notes=(str(play),))
