"""An actor's chain as a PNPSC net, with a phase for each stage."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from counterplay.chains.model import ChainModel, build_model
from counterplay.chains.rank import RankedActor, Ranking, rank_chains
from counterplay.core import defaults
from counterplay.core.errors import require_range
from counterplay.knowledge.attack import Tactic
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.net import MAX_RATE, Net, Place, Player, Transition

ATTACKER, DEFENDER = "Attacker", "Defender"
REACHED, BLOCKED, GAVE_UP = "reached", "blocked", "gave-up"

# A rate of d / (1 - d) needs d below 1.
HIGHEST_DETECTION = 0.99


class PlaySettings(msgspec.Struct, frozen=True):
    """What ATT&CK does not say about how an attack plays out. Each is an assumption."""

    branches: int = defaults.BRANCHES  # techniques on offer at a stage; 0 keeps them all
    success: float = defaults.SUCCESS  # the chance that an attempt works, if it is not blocked
    give_up: float = defaults.GIVE_UP  # the rate of giving up; the attempts at a stage have rate 1 in all
    block: float = defaults.BLOCK  # the chance that an alert ends the attack

    def __post_init__(self) -> None:
        require_range("the number of branches", self.branches, 0)
        require_range("the chance of success", self.success, 0, 1)
        require_range("the give-up rate", self.give_up, 0)
        require_range("the chance that an alert blocks", self.block, 0, 1)

    def __str__(self) -> str:
        offered = f"up to {self.branches} of its techniques" if self.branches else "all of its techniques"
        return (
            f"At each stage the attacker has {offered}, and never retries one that failed. "
            f"An attempt works with chance {self.success:g}, an alert ends the attack with chance "
            f"{self.block:g}, and giving up has rate {self.give_up:g} against 1 for all attempts together."
        )


DEFAULT_PLAY = PlaySettings()


class Phase(NamedTuple):
    stage: Tactic
    habit: dict[str, float]  # each branch's technique and its attempt rate; these sum to 1
    inferred: frozenset[str]  # those that ATT&CK does not say the actor uses

    def name(self, *parts: str) -> str:
        """Places and transitions are named like "execution/T1059.001/detect"."""
        return "/".join([self.stage.key, *parts])


def net_from_chain(
    coverage: Coverage,
    *,
    threats: Iterable[str] = (),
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
    model = build_model(coverage.attack, [actor.id], ranking.platforms, ranking.novelty)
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
    places: list[Place] = []
    transitions: list[Transition] = []
    for phase, onward in zip(phases, [*(phase.name() for phase in phases[1:]), REACHED], strict=True):
        places.append(
            Place(phase.name(), f"{phase.stage.name}: choosing a technique", tokens=int(not places))
        )
        for technique in phase.habit:
            branch_places, branch_transitions = _branch(coverage, phase, technique, onward, play)
            places += branch_places
            transitions += branch_transitions
        transitions.append(
            Transition(
                phase.name("give-up"), play.give_up, "The attacker gives up", {phase.name(): 1}, {GAVE_UP: 1}
            )
        )
    places += [
        Place(REACHED, "The attacker has crossed every stage"),
        Place(BLOCKED, "The defender has ended the attack"),
        Place(GAVE_UP, "The attacker has given up"),
    ]

    def flags(kind: str) -> list[str]:
        return [phase.name(technique, kind) for phase in phases for technique in phase.habit]

    players = (
        Player(ATTACKER, observes=(*(phase.name() for phase in phases), *flags("failed")), goals=(REACHED,)),
        Player(DEFENDER, observes=tuple(flags("alerted")), goals=(BLOCKED,)),
    )
    return Net(
        tuple(places), tuple(transitions), players, name=f"{actor.name} ({actor.id})", notes=(str(play),)
    )


def alert_rate(detection: float) -> float:
    """Against success and failure, whose rates sum to 1, this wins the race with chance `detection`."""
    detection = min(detection, HIGHEST_DETECTION)
    return detection / (1 - detection)


def _branch(
    coverage: Coverage, phase: Phase, technique: str, onward: str, play: PlaySettings
) -> tuple[list[Place], list[Transition]]:
    name = coverage.attack.full_name(technique) + " (inferred)" * (technique in phase.inferred)
    trying, alerted, failed = (phase.name(technique, kind) for kind in ("trying", "alerted", "failed"))
    alerting = alert_rate(coverage.detection[technique])

    def step(kind: str, rate: float, what: str, start: str, *ends: str) -> Transition:
        return Transition(
            phase.name(technique, kind), rate, f"{name}: {what}", {start: 1}, dict.fromkeys(ends, 1)
        )

    replace, missed = msgspec.structs.replace, 1 - play.block
    attempt = step("attempt", phase.habit[technique], "the attacker tries it", phase.name(), trying)
    detect = step("detect", alerting, "it raises an alert", trying, alerted)
    return [
        Place(trying, f"{name}: under way"),
        Place(alerted, f"{name}: under way, and an alert is open"),
        Place(failed, f"{name}: has failed"),
    ], [
        replace(attempt, inhibitors={failed: 1}, player=ATTACKER),
        step("succeed", play.success, "it works", trying, onward),
        step("fail", 1 - play.success, "it fails", trying, phase.name(), failed),
        replace(detect, player=DEFENDER, max_rate=max(MAX_RATE, alerting)),
        step("block", play.block, "the defender acts on the alert", alerted, BLOCKED),
        step("succeed-alerted", missed * play.success, "it works despite the alert", alerted, onward),
        step(
            "fail-alerted",
            missed * (1 - play.success),
            "it fails after the alert",
            alerted,
            phase.name(),
            failed,
        ),
    ]
