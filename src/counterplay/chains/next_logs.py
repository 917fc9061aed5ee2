"""The logs that a plan's picks need, and which log to collect next."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from counterplay.chains import level
from counterplay.chains.build import build_model
from counterplay.chains.model import AttackerModel
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.results import FixPlan, NextLog, Pick, PickLog
from counterplay.knowledge.attack import Technique
from counterplay.knowledge.coverage import Coverage, Evidence
from counterplay.knowledge.evidence import coverage_of, evidence_of
from counterplay.knowledge.logs import DeadRule, Logs
from counterplay.knowledge.platforms import shown_by
from counterplay.knowledge.rules import credits

MOST_SCORED = 5  # Each costs one pass over all the rules.
WORTH_A_LOG = 0.1  # the least share of a pick's uses for which a platform needs one


def with_logs(plan: FixPlan, coverage: Coverage, model: AttackerModel, profile: AttackerProfile) -> FixPlan:
    evidence = evidence_of(coverage)
    logs = evidence.logs

    def explained(pick: Pick) -> Pick:
        technique = coverage.attack.techniques[pick.technique]
        # A library offers only rules that the team's logs feed.
        gaps = {} if pick.rules else _gaps(technique, logs, _main_platforms(pick))
        return replace(
            pick,
            logs=_pick_logs(technique, logs, model.platforms),
            needs_logs=tuple(dict.fromkeys(gaps.values())),
        )

    picks, late = tuple(map(explained, plan.picks)), plan.last_line
    return replace(
        plan,
        picks=picks,
        last_line=late and replace(late, picks=tuple(map(explained, late.picks))),
        next_logs=_next_logs(picks, coverage, evidence, logs, model, profile) if logs else (),
    )


def _main_platforms(pick: Pick) -> tuple[str, ...]:
    return tuple(name for name, share in pick.used_on.items() if share >= WORTH_A_LOG)


def _pick_logs(technique: Technique, logs: Logs | None, platforms: tuple[str, ...]) -> tuple[PickLog, ...]:
    groups: dict[tuple[str, bool | None], list[str]] = {}
    for channel in technique.channels_on(platforms):
        where = tuple(name for name in channel.platforms if name in platforms) or channel.platforms
        groups.setdefault((channel.log, logs.record(channel, where) if logs else None), []).append(
            channel.events
        )
    found = [
        PickLog(name, tuple(dict.fromkeys(filter(None, events))), had)
        for (name, had), events in groups.items()
    ]
    return tuple(sorted(found, key=lambda log: not log.is_collected))


def _gaps(technique: Technique, logs: Logs | None, platforms: tuple[str, ...]) -> dict[tuple[str, ...], str]:
    """A log for each planned platform on which the team has none of the technique's."""
    gaps = {}
    planned: list[tuple[str, ...]] = [(name,) for name in platforms if name in technique.platforms]
    for where in planned or [()]:
        channels = technique.channels_on(where)
        if logs and channels and not any(logs.record(each, where or each.platforms) for each in channels):
            own = [each for each in channels if set(each.platforms) & set(logs.platforms)]
            gaps[where] = logs.advised(own or channels, where)
    return gaps


def _next_logs(
    picks: Sequence[Pick],
    coverage: Coverage,
    evidence: Evidence,
    logs: Logs,
    model: AttackerModel,
    profile: AttackerProfile,
) -> tuple[NextLog, ...]:
    def unseen(with_this: Coverage) -> float:
        """As the next run would find it, even if the log shows a further platform."""
        shown = shown_by(with_this) if profile.are_platforms_shown else model.platforms
        then = (
            model
            if shown == model.platforms
            else build_model(coverage.attack, replace(profile, platforms=shown))
        )
        return level.mean(then.unseen(then.miss(with_this)))

    def gaps(with_these: Logs) -> dict[tuple[str, tuple[str, ...]], float]:
        """Each pick's technique and a platform that lacks its logs, with that platform's part of the gain."""
        techniques = coverage.attack.techniques
        return {
            (pick.technique, where): pick.gain * (pick.used_on[where[0]] if where else 1)
            for pick in picks
            if pick.needs_logs
            for where in _gaps(techniques[pick.technique], with_these, _main_platforms(pick))
        }

    today, open_gaps = unseen(coverage), gaps(logs)
    dead = _rough_gains(coverage, model, today * evidence.scale.chance(1))
    names = {name for rule in dead for name in rule.lacks}.union(*(pick.needs_logs for pick in picks))
    more = {name: logs.adding(name) for name in sorted(names)}
    filled = {name: open_gaps.keys() - gaps(more[name]) for name in more}
    unlocks: dict[str, dict[object, float]] = {
        name: {
            **{rule: gain for rule, gain in dead.items() if more[name].feed(rule)},
            **{gap: open_gaps[gap] for gap in filled[name]},
        }
        for name in more
    }

    found = []
    for name in _screened(unlocks):
        gain, waiting = 0.0, [pick for pick in picks if any(pick.technique == id_ for id_, _ in filled[name])]
        if revived := sum(map(more[name].feed, coverage.dead_rules)):
            changed = replace(evidence, logs=more[name])
            gain = today - unseen(coverage_of(changed, coverage.attack).on(coverage.platforms))
        if gain > 0 or waiting:
            ids = tuple(pick.technique for pick in waiting)
            found.append(NextLog(name, revived, gain, ids, math.fsum(open_gaps[gap] for gap in filled[name])))
    return tuple(sorted(found, key=lambda log: -log.gain - log.picks_gain))


def _rough_gains(coverage: Coverage, model: AttackerModel, of_a_sure_step: float) -> dict[DeadRule, float]:
    """For screening. Dead rules that read the same logs come alive together, so the first stands for all."""
    users = {id_: coverage.attack.prevalence[id_] + 1 for id_ in model.techniques}
    per_user = of_a_sure_step * len(model.stages) / sum(users.values())
    groups: dict[object, list[DeadRule]] = defaultdict(list)
    for rule in coverage.dead_rules:
        if not model.platforms or any(map(rule.runs_on, model.platforms)):
            groups[rule.logs, rule.platforms].append(rule)
    return {
        rules[0]: per_user
        * sum(
            users[id_] * (1 - coverage.detection[id_])
            for id_ in {id_ for rule in rules for id_ in credits(rule, coverage.attack)} & users.keys()
        )
        for rules in groups.values()
    }


def _screened(unlocks: dict[str, dict[object, float]]) -> Iterator[str]:
    """Each adds most to those before it, so that two logs of the same events are not both advised."""
    taken = set[object]()
    for _ in range(MOST_SCORED):
        adds = {name: math.fsum(own[key] for key in own.keys() - taken) for name, own in unlocks.items()}
        if not adds or adds[best := max(adds, key=adds.__getitem__)] <= 0:
            return
        taken.update(unlocks[best])
        yield best
