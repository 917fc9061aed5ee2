"""An attack in stages as a PNPSC net. ATT&CK chains and CAPEC patterns both take this shape."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from counterplay.builders.settings import PlaySettings
from counterplay.nets.model.net import MAX_RATE, Net, Place, Player, Transition

ATTACKER, DEFENDER = "Attacker", "Defender"
START, REACHED, BLOCKED, GAVE_UP = "start", "reached", "blocked", "gave-up"
PIVOT_RATE = SKIP_RATE = 1.0

# A rate of d / (1 - d) needs d below 1.
HIGHEST_DETECTION = 0.99


class Branch(NamedTuple):
    """One way through a stage. Its places and transitions are named like "execution/T1059.001/detect"."""

    key: str
    title: str
    attempt: float  # a rate
    detection: float  # the chance that an attempt raises an alert
    detail: str = ""  # told once, where the attempt is under way


class Stage(NamedTuple):
    key: str
    title: str
    branches: Sequence[Branch]
    is_optional: bool = False  # The attacker may then go on without it, and so never gives up there.


def alert_rate(detection: float) -> float:
    """Against success and failure, whose rates sum to 1, this wins the race with chance `detection`."""
    detection = min(detection, HIGHEST_DETECTION)
    return detection / (1 - detection)


def staged_net(
    stages: Sequence[Stage], *, success: float, give_up: float, block: float, start: str | None = None
) -> Net:
    """With `start`, which describes the first place, a pivot transition leads into each stage."""
    entries = [stage.key for stage in stages]
    if start is not None:
        entries = [START, *(f"{stage.key}/done" for stage in stages[:-1])]
    places: list[Place] = []
    transitions: list[Transition] = []
    for stage, entry, onward in zip(stages, entries, [*entries[1:], REACHED], strict=True):
        if start is not None:
            places.append(Place(entry, start if entry == START else "The attacker has passed this phase"))
            pivot = f"The attacker moves to {stage.title}"
            transitions.append(_move(f"{stage.key}/pivot", PIVOT_RATE, pivot, entry, stage.key))
        places.append(Place(stage.key, f"{stage.title}: choosing a technique"))
        for branch in stage.branches:
            places += _branch_places(stage, branch)
            transitions += _branch_transitions(stage, branch, onward, success, block)
        if stage.is_optional:
            skip = _move(f"{stage.key}/skip", SKIP_RATE, "The attacker does without it", stage.key, onward)
            transitions.append(replace(skip, player=ATTACKER))
        else:
            transitions.append(
                _move(f"{stage.key}/give-up", give_up, "The attacker gives up", stage.key, GAVE_UP)
            )
    places[0] = replace(places[0], tokens=1)
    places += [
        Place(REACHED, "The attacker has crossed every stage"),
        Place(BLOCKED, "The defender has ended the attack"),
        Place(GAVE_UP, "The attacker has given up"),
    ]

    def flags(kind: str) -> list[str]:
        return [f"{stage.key}/{branch.key}/{kind}" for stage in stages for branch in stage.branches]

    players = (
        Player(ATTACKER, observes=(*(stage.key for stage in stages), *flags("failed")), goals=(REACHED,)),
        Player(DEFENDER, observes=tuple(flags("alerted")), goals=(BLOCKED,)),
    )
    return Net(tuple(places), tuple(transitions), players)


def stage_chances(stage: Stage, play: PlaySettings) -> tuple[float, dict[str, float]]:
    """The chance of passing a stage of `staged_net` at its own rates, and of being blocked in each branch.

    The net has a state for each set of failed branches, too many to list when every technique is on offer.
    Instead, give each attempt and giving up an exponential clock. A branch is tried if, when its clock rings,
    the attacker has not given up and each other branch is still waiting or has failed. That is one integral.
    """
    attempts = np.array([branch.attempt for branch in stage.branches])
    blocked = play.block * np.minimum([branch.detection for branch in stage.branches], HIGHEST_DETECTION)
    failed = (1 - blocked) * (1 - play.success)
    # Over the log of time, the trapezoid rule is exact to rounding at this step.
    slowest, step = attempts[attempts > 0].min() + play.give_up, 0.1
    times = np.exp(np.arange(np.log(1e-18 / (attempts.sum() + play.give_up)), np.log(45 / slowest), step))
    waiting = np.exp(-np.outer(attempts, times))
    open_ = np.maximum(waiting + (1 - waiting) * failed[:, None], 1e-300)
    rings = attempts[:, None] * waiting * np.exp(-play.give_up * times)
    tried = rings * (open_.prod(0) / open_) @ times * step
    blocks = zip(stage.branches, (tried * blocked).tolist(), strict=True)
    return min(float(tried @ (1 - blocked)) * play.success, 1.0), {
        branch.key: chance for branch, chance in blocks
    }


def _move(name: str, rate: float, description: str, start: str, *ends: str) -> Transition:
    return Transition(name, rate, description, {start: 1}, dict.fromkeys(ends, 1))


def _branch_places(stage: Stage, branch: Branch) -> list[Place]:
    states = {
        "trying": "under way" + f". {branch.detail}" * bool(branch.detail),
        "alerted": "under way, and an alert is open",
        "failed": "has failed",
    }
    return [
        Place(f"{stage.key}/{branch.key}/{kind}", f"{branch.title}: {what}") for kind, what in states.items()
    ]


def _branch_transitions(
    stage: Stage, branch: Branch, onward: str, success: float, block: float
) -> list[Transition]:
    trying, alerted, failed = (f"{stage.key}/{branch.key}/{kind}" for kind in ("trying", "alerted", "failed"))
    alerting, missed = alert_rate(branch.detection), 1 - block

    def step(kind: str, rate: float, what: str, *places: str) -> Transition:
        return _move(f"{stage.key}/{branch.key}/{kind}", rate, f"{branch.title}: {what}", *places)

    attempt = step("attempt", branch.attempt, "the attacker tries it", stage.key, trying)
    detect = step("detect", alerting, "it raises an alert", trying, alerted)
    return [
        replace(attempt, inhibitors={failed: 1}, player=ATTACKER),
        step("succeed", success, "it works", trying, onward),
        step("fail", 1 - success, "it fails", trying, stage.key, failed),
        replace(detect, player=DEFENDER, max_rate=max(MAX_RATE, alerting)),
        step("block", block, "the defender acts on the alert", alerted, BLOCKED),
        step("succeed-alerted", missed * success, "it works despite the alert", alerted, onward),
        step("fail-alerted", missed * (1 - success), "it fails after the alert", alerted, stage.key, failed),
    ]
