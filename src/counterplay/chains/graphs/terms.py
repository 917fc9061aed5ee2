"""Reward terms of the user's own, for the paper's generator (eq. 9)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

from counterplay.chains.graphs.graph import AttackGraph
from counterplay.core.arguments import checked, fit_fields
from counterplay.core.errors import require_range
from counterplay.knowledge.attack import parent_of


@dataclass(frozen=True)
class RewardTerm:
    """`reward` gets the graph after a move and the technique that the move added, if any. It gives 0 to 1."""

    name: str
    weight: float
    reward: Callable[[AttackGraph, str | None], float]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        fit_fields(self)
        require_range(f"the weight of {self.name}", self.weight, 0, 1e6)

    @classmethod
    @checked
    def of_costs(cls, name: str, weight: float, costs: Mapping[str, float]) -> RewardTerm:
        """Rewards cheap techniques: 0 for the dearest, and 1 for one that is free.

        An unlisted parent costs the mean of its listed sub-techniques, and anything else the mean of all.
        """
        require_range(f"the number of techniques with {name}", len(costs), 1)
        children: dict[str, list[float]] = {}
        for technique, cost in costs.items():
            require_range(f"the {name} of {technique}", cost, 0)
            children.setdefault(parent_of(technique), []).append(cost)
        known = {parent: costs.get(parent, fmean(listed)) for parent, listed in children.items()}
        usual, dearest = fmean(known.values()), max(known.values()) or 1.0
        return cls(
            name,
            weight,
            lambda _graph, added: 1 - known.get(added, usual) / dearest if added else 1.0,
            (f"{name}: unlisted techniques cost {usual:.3g}, the mean of the {len(known)} listed.",),
        )
