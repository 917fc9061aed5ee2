"""The logs that a team collects, and the rules that they feed."""

import msgspec

from counterplay.knowledge.rules import Rule


class Logs(msgspec.Struct, frozen=True):
    collected: frozenset[str]
    platforms: tuple[str, ...] = ()  # those that the logs show the team to have

    def feed(self, rule: Rule) -> bool:
        return not rule.logs or not self.collected.isdisjoint(rule.logs)
