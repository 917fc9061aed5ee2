"""What real attacks look like: how many steps they take in each tactic, and by which techniques."""

from collections.abc import Collection, Sequence
from functools import cache
from hashlib import sha256
from importlib import resources

import msgspec
import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import LATE_TACTICS, Tactic

RENAMED = {"stealth": "defense-evasion"}  # in ATT&CK v19


class Length(msgspec.Struct, frozen=True):
    """Attacks of one length, such as the short ones."""

    share: float
    steps: dict[str, float]  # the mean number, by tactic


class Habits(msgspec.Struct, frozen=True):
    lengths: tuple[Length, ...]
    lift: dict[str, float]  # how much likelier a technique is than the count of its users says
    fitted_to: frozenset[str] = frozenset()  # the `fingerprint` of each report

    @property
    def shares(self) -> Floats:
        shares = np.array([length.share for length in self.lengths])
        return np.asarray(shares / shares.sum())

    def steps(self, stages: Sequence[Tactic]) -> Floats:
        """[length, stage]. A tactic that the reports lack is taken to be like the median one."""
        rows = []
        for length in self.lengths:
            usual = np.median([mean for key, mean in length.steps.items() if key not in LATE_TACTICS])
            rows.append([length.steps.get(RENAMED.get(stage.key, stage.key), usual) for stage in stages])
        return np.array(rows)


@cache
def fitted_habits() -> Habits:
    table = resources.files("counterplay.knowledge").joinpath("data", "habits.json")
    return msgspec.json.decode(table.read_bytes(), type=Habits)


def fingerprint(techniques: Collection[str]) -> str:
    """Recognises a report that the habits were fitted to, and does not say what is in it."""
    return sha256(" ".join(sorted(techniques)).encode()).hexdigest()[:10]
