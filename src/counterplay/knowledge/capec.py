"""CAPEC's attack patterns as typed records."""

import re
from pathlib import Path

import msgspec

from counterplay.core.errors import InputError, did_you_mean, quoted
from counterplay.core.results import Result
from counterplay.core.text import name_key

PHASES = ("Explore", "Experiment", "Exploit")
PATTERN_ID = re.compile(r"\s*(?:CAPEC[\s_\u2010-\u2015-]*)?([0-9]{1,9})(?:\.0)?\s*", re.IGNORECASE)


class Step(msgspec.Struct, frozen=True):
    phase: str
    title: str  # Some steps have none.
    text: str
    techniques: tuple[str, ...] = ()

    @property
    def is_optional(self) -> bool:
        return bool(re.match(r"[(\[]?optional[)\]:]", self.title or self.text, re.IGNORECASE))


class Pattern(msgspec.Struct, frozen=True):
    id: int
    name: str
    steps: tuple[Step, ...] = ()  # the execution flow, in CAPEC's order
    consequences: dict[str, tuple[str, ...]] = {}  # each impact, and the scopes that it harms
    prerequisites: tuple[str, ...] = ()
    techniques: tuple[str, ...] = ()  # of ATT&CK, as the pattern spells them
    relatives: tuple[int, ...] = ()  # its parents and children
    is_deprecated: bool = False

    @property
    def title(self) -> str:
        return f"CAPEC-{self.id} {self.name}"

    def file(self, folder: Path, suffix: str = "toml") -> Path:
        """Where its net is saved by default."""
        return folder / f"capec-{self.id}.{suffix}"


class Capec(Result, frozen=True):
    """MITRE's catalogue of attack patterns, as `read_capec` returns it.

    Attributes:
        version: Its release, such as "3.9".
        patterns: The patterns by ID, in that order.
    """

    version: str
    patterns: dict[int, Pattern]

    _table = "with_flows"

    @property
    def title(self) -> str:
        return f"CAPEC {self.version}".strip()

    @property
    def with_flows(self) -> list[Pattern]:
        return [pattern for pattern in self.patterns.values() if pattern.steps]

    def find(self, wanted: int | str) -> Pattern:
        """By its ID, as 63 or "CAPEC-63", or by its name."""
        number, patterns = pattern_id(str(wanted)), self.patterns.values()
        found = [at for at in patterns if at.id == number or name_key(at.name) == name_key(str(wanted))]
        if not found:
            hint = did_you_mean(str(wanted), (pattern.name for pattern in patterns))
            raise InputError(
                f"{self.title} has no pattern {quoted(wanted)}.{hint or ' Give an ID, such as 63.'}"
            )
        return min(found, key=lambda pattern: (pattern.id != number, pattern.is_deprecated))


def pattern_id(text: str) -> int | None:
    found = PATTERN_ID.fullmatch(text)
    return int(found[1]) if found else None
