"""The results of tests: VECTR's CSV, or a sheet with a row for each test."""

from pathlib import Path

from counterplay.knowledge.attack import Attack
from counterplay.knowledge.outcomes import Outcome


def read_outcomes(paths: list[Path], attack: Attack) -> tuple[list[Outcome], list[str]]:
    raise NotImplementedError
