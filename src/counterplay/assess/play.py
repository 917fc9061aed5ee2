"""How the worst chain plays out, stage by stage, today and once the fixes are in."""

from counterplay.assess.results import Outcome, Play, Share, StagePlay
from counterplay.builders.chain import Phase
from counterplay.builders.settings import PlaySettings
from counterplay.builders.stages import stage_chances
from counterplay.chains.results import RankedActor
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.model.net import MAX_RATE


def play_worst_chain(
    coverage: Coverage, fixed: Coverage, phases: list[Phase], worst: RankedActor, settings: PlaySettings
) -> Play:
    """Both plays are of one net. A new chain has other phases, and could make the fixes look harmful."""
    leading = [phase._replace(habit=phase.habit | {phase.in_chain: MAX_RATE}) for phase in phases]
    outcomes = (
        _outcome(covered, played, settings)
        for played in (leading, phases)
        for covered in (coverage.on(worst.platforms), fixed.on(worst.platforms))
    )
    return Play(worst.id, worst.name, 0, *outcomes)


def _outcome(coverage: Coverage, phases: list[Phase], settings: PlaySettings) -> Outcome:
    stages, arrived = [], 1.0
    for phase in phases:
        passed, blocks = stage_chances(phase.as_stage(coverage), settings)
        blocked = sum(blocks.values())
        best_alert = max(blocks, key=blocks.__getitem__) if arrived * blocked else None
        abandoned = max(1 - passed - blocked, 0)
        shares = _exactly(arrived * passed), _exactly(arrived * blocked), _exactly(arrived * abandoned)
        stages.append(StagePlay(phase.stage.key, *shares, best_alert))
        arrived *= passed
    return Outcome(
        reached=_exactly(arrived),
        blocked=_exactly(sum(stage.blocked.value for stage in stages)),
        abandoned=_exactly(sum(stage.abandoned.value for stage in stages)),
        stages=tuple(stages),
    )


def _exactly(chance: float) -> Share:
    return Share(chance, chance, chance)
