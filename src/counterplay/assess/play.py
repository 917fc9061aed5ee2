"""How the worst chain plays out, stage by stage, today and once the fixes are in."""

from functools import partial

import msgspec

from counterplay.assess.chain_net import Phase, PlaySettings, build_chain_net, phases_of
from counterplay.assess.staged_net import ATTACKER
from counterplay.chains.fix import FixPlan
from counterplay.chains.rank import Ranking, rank_chains
from counterplay.core.estimates import wilson_interval
from counterplay.core.progress import Progress
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.net import MAX_RATE, Rule, Strategy
from counterplay.nets.simulate import Simulation, simulate

EPISODES = 200_000


class Share(msgspec.Struct, frozen=True):
    """A share of the simulated attacks, with its 95% interval."""

    value: float
    low: float
    high: float


class StagePlay(msgspec.Struct, frozen=True):
    tactic: str
    passed: Share
    blocked: Share
    abandoned: Share  # the attacker gave up here, or ran out of techniques
    best_alert: str | None  # the technique whose alerts end the most attacks here


class Outcome(msgspec.Struct, frozen=True):
    reached: Share
    blocked: Share
    abandoned: Share
    stages: tuple[StagePlay, ...]


class Play(msgspec.Struct, frozen=True):
    actor: str
    name: str
    episodes: int
    today: Outcome  # The attacker leads with its likeliest unseen chain,
    after_fixes: Outcome  # and moves to a new one once the fixes are in.
    today_by_habit: Outcome
    after_fixes_by_habit: Outcome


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
