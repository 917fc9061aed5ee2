"""The logs that a team collects, and the rules and analytics that they feed."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import msgspec

from counterplay.knowledge.attack import Channel
from counterplay.knowledge.log_names import ENDPOINTS, Log, logs_named, table
from counterplay.knowledge.rules import Rule

_Way = tuple[Log, ...]  # logs that are needed together


class DeadRule(Rule, frozen=True):
    """A rule whose log is not collected."""

    lacks: tuple[str, ...] = ()  # the logs that together would feed it


class Logs(msgspec.Struct, frozen=True, dict=True):
    collected: frozenset[str]  # in anyone's words
    platforms: tuple[str, ...] = ()  # those that the logs show the team to have

    @staticmethod
    def of(names: Iterable[str], platforms: Iterable[str] = ()) -> Logs:
        logs = Logs(frozenset(names))
        shown = {*platforms, *(name for log in logs.had for name in log.platforms)}
        # Otherwise "process creation" beside "Okta" would show a team that has no computers.
        if shown.isdisjoint(ENDPOINTS) and any(
            not log.source and _supplier(log.part, "Windows") for log in logs.had
        ):
            shown.add("Windows")
        return Logs(logs.collected, tuple(sorted(shown)))

    def adding(self, name: str) -> Logs:
        return Logs.of({*self.collected, name}, self.platforms)

    def feed(self, rule: Rule) -> bool:
        return not self.lacks(rule)

    def lacks(self, rule: Rule) -> tuple[str, ...]:
        """The fewest logs that would bring it to life."""
        if (key := (rule.logs, rule.platforms)) not in self._lacking:
            missing = [
                sorted(
                    {
                        self._to_collect(log, rule.platforms)
                        for log in way
                        if not self._has(log, rule.platforms)
                    },
                    key=_rank,
                )
                for way in _ways(*key)
            ]
            nearest = min(missing, key=lambda logs: (len(logs), [*map(_rank, logs)]), default=[])
            self._lacking[key] = tuple(dict.fromkeys(log.name for log in nearest))
        return self._lacking[key]

    def record(self, channel: Channel, platforms: tuple[str, ...]) -> bool:
        """Whether the team has what one of ATT&CK's analytics reads, or the same events from elsewhere."""
        for log in _logs_of(channel):
            peers = (had for had in self.had if log.entry.role and had.entry.role == log.entry.role)
            if self._has(log, platforms) or any(
                not had.part and _meet(had.platforms, platforms) for had in peers
            ):
                return True
        # ATT&CK leaves no doubt about the kind of event, so a log that is said to record it will do.
        return any(channel.component in had.kinds and _meet(had.platforms, platforms) for had in self.had)

    def advised(self, channels: Sequence[Channel], platforms: tuple[str, ...]) -> str:
        """The one to start with, of several logs that the team lacks."""
        logs = [log for channel in channels for log in _logs_of(channel)[:1]]
        return min((self._to_collect(log, platforms) for log in logs), key=_rank).name

    @cached_property
    def had(self) -> frozenset[Log]:
        named = {log for name in self.collected for log in logs_named(name)}
        return frozenset(
            {*named, *(Log(name) for log in named if not log.part for name in log.entry.includes)}
        )

    @cached_property
    def _lacking(self) -> dict[tuple[tuple[str, ...], tuple[str, ...]], tuple[str, ...]]:
        return {}

    def _has(self, need: Log, platforms: tuple[str, ...]) -> bool:
        where = (need.platform,) if need.platform else platforms
        return any(_feeds(had, need, where) for had in self.had)

    def _to_collect(self, need: Log, platforms: tuple[str, ...]) -> Log:
        """The whole log, unless the team has other events of it."""
        where = need.platform or next((name for name in ENDPOINTS if name in platforms), "")
        if not need.source:
            source = _supplier(need.part, where)
            if source is None:
                return Log("", need.part, need.platform)
            codes = [code for code, kinds in table().sources[source].events.items() if need.part in kinds]
            need = Log(source, codes[0] if codes else "", where)
        if need.text:
            return need
        own = [had for had in self.had if had.source == need.source]
        part = need.part if (own and need.entry.parts == "codes") or need.part in need.entry.opt_in else ""
        is_placed = need.entry.role == "EDR" or need.platform or any(had.platform for had in own)
        return Log(need.source, part, where if is_placed else "")


def dead_rules(rules: Iterable[Rule], logs: Logs) -> tuple[DeadRule, ...]:
    return tuple(
        DeadRule(**msgspec.structs.asdict(rule), lacks=lacks) for rule in rules if (lacks := logs.lacks(rule))
    )


def by_log(dead: Iterable[DeadRule]) -> dict[str, list[DeadRule]]:
    """The largest group first."""
    groups: dict[str, list[DeadRule]] = {}
    for rule in dead:
        groups.setdefault(" AND ".join(rule.lacks), []).append(rule)
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


def names_a_log(rule: Rule) -> bool:
    return bool(_ways(rule.logs, rule.platforms))


@lru_cache(maxsize=4096)
def _ways(entries: tuple[str, ...], platforms: tuple[str, ...]) -> tuple[_Way, ...]:
    """Any one feeds the rule. We guess at an index of many logs only if the rule names nothing narrower."""
    # To Elastic, "system" is an integration, and not the Windows log of that name.
    ways = [way for text in entries if (way := logs_named("Elastic System" if text == "system" else text))]
    if any(way[0].entry.may_be is None for way in ways):
        return tuple(ways)
    meant = [Log(name) for way in ways for name in way[0].entry.may_be or ()]
    meant = [log for log in meant if _meet(log.platforms, platforms)] or meant
    return (*ways, *((log,) for log in meant)) if meant else ()


def _feeds(had: Log, need: Log, where: tuple[str, ...]) -> bool:
    if not need.source:
        return need.part in had.kinds and _meet(had.platforms, where)
    is_of_its_kind = bool(need.part) and had.part in need.kinds
    if not had.source:  # A kind of event does not say whose EDR records it.
        return is_of_its_kind and need.entry.role != "EDR" and _meet(had.platforms, need.platforms or where)
    # A rule that names a product is fed wherever that runs, unless the team has said where.
    own = (had.platform,) if had.platform else had.entry.platforms
    on_endpoints = ([name for name in each if name in ENDPOINTS] for each in (own, where))
    is_there = _meet(*on_endpoints) or not (had.platform or need.platform)
    is_in_whole = not had.part and need.part not in need.entry.opt_in
    return had.source == need.source and (is_in_whole or had.part == need.part or is_of_its_kind) and is_there


def _meet(some: Sequence[str], others: Sequence[str]) -> bool:
    """None stands for any platform."""
    return not some or not others or not set(some).isdisjoint(others)


def _supplier(kind: str, platform: str) -> str | None:
    """The usual log for a kind of event on an endpoint."""
    for name, source in table().sources.items():
        is_there = platform in source.platforms or (source.role == "EDR" and platform in ENDPOINTS)
        if is_there and kind in (
            *source.kinds,
            *(each for kinds in source.events.values() for each in kinds),
        ):
            return name
    return None


def _rank(log: Log) -> tuple[bool, int, str]:
    """The table's order, with indexes of many logs last."""
    names = [*table().sources, log.source]
    return log.entry.may_be is not None, names.index(log.source), log.name


def _logs_of(channel: Channel) -> list[Log]:
    """Any one of them will do."""
    codes = re.findall(r"\d+", channel.events) if channel.events.startswith("EventCode=") else []
    return [
        Log(log.source, code, log.platform, log.text)
        for log in logs_named(channel.log)
        for code in codes or [log.part]
    ]
