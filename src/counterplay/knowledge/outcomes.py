"""What tests of a team's detections say about its chances of an alert."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import msgspec

from counterplay.knowledge.attack import Attack


class Outcome(msgspec.Struct, frozen=True):
    """Of one test."""

    technique: str  # a live one
    alerted: bool
    platform: str | None = None


class Updated(NamedTuple):
    detection: dict[str, float]
    doubt: dict[str, float]  # each technique's correlation through what is still unknown of the team's level


def updated(
    prior: Mapping[str, float] | None, stated: Container[str], outcomes: Sequence[Outcome], attack: Attack
) -> Updated:
    """`prior` is what scores and rules say of every technique; None where there are only tests."""
    raise NotImplementedError
