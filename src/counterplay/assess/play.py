"""How the worst chain plays out, stage by stage, today and once the fixes are in."""

from functools import partial

from counterplay.assess.results import Outcome, Play, Share, StagePlay
from counterplay.builders.chain import Phase, build_chain_net, phases_of
from counterplay.builders.settings import PlaySettings
from counterplay.builders.stages import ATTACKER
from counterplay.chains.rank import rank_chains
from counterplay.chains.results import FixPlan, Ranking
from counterplay.core.estimates import wilson_interval
from counterplay.core.progress import Progress
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.model.net import MAX_RATE, Rule, Strategy
from counterplay.nets.results import Simulation
from counterplay.nets.simulation.simulate import simulate

EPISODES = 200_000


def play_worst_chain(
    coverage: Coverage,
    ranking: Ranking,
    fixes: FixPlan,
    *,
    settings: PlaySettings,
    seed: int,
    workers: int | None,
    progress: Progress,
) -> Play:
    worst = ranking.actors[0]

    def outcomes(covered: Coverage) -> list[Outcome]:
        """Leading with the chain, and by habit."""
        actor = rank_chains(
            covered,
            threats=[worst.threat],
            platforms=ranking.platforms,
            awareness=ranking.awareness,
            novelty=ranking.novelty,
        ).actors[0]
        phases = phases_of(covered, actor, ranking, settings.branches)
        net = build_chain_net(covered, actor, phases, settings)
        attempts = [
            phase.name(technique, "attempt") for phase, technique in zip(phases, actor.chain, strict=True)
        ]
        leading = Strategy(ATTACKER, (Rule(dict.fromkeys(attempts, MAX_RATE)),))
        play = partial(simulate, net, episodes=EPISODES, seed=seed, workers=workers, progress=progress)
        return [_outcome(play(strategies=strategies), phases) for strategies in ([leading], [])]

    today, after = outcomes(coverage), outcomes(coverage.raised(fixes.chances))
    return Play(worst.id, worst.name, EPISODES, today[0], after[0], today[1], after[1])


def _outcome(simulation: Simulation, phases: list[Phase]) -> Outcome:
    episodes = simulation.episodes

    def share(hits: int) -> Share:
        return Share(hits / episodes, *wilson_interval(hits, episodes))

    def fired(phase: Phase, kind: str) -> dict[str, int]:
        return {technique: simulation.fired[phase.name(technique, kind)] for technique in phase.habit}

    stages, arrived, all_blocked = [], episodes, 0
    for phase in phases:
        blocks = fired(phase, "block")
        passed = sum(fired(phase, "succeed").values()) + sum(fired(phase, "succeed-alerted").values())
        blocked = sum(blocks.values())
        best_alert = max(blocks, key=blocks.__getitem__) if blocked else None
        abandoned = arrived - passed - blocked
        stages.append(StagePlay(phase.stage.key, share(passed), share(blocked), share(abandoned), best_alert))
        arrived, all_blocked = passed, all_blocked + blocked
    return Outcome(share(arrived), share(all_blocked), share(episodes - arrived - all_blocked), tuple(stages))
