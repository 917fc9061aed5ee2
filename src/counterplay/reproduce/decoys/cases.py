"""The models that are trained, with the epochs that fit an hour of CPU, and the paper's figures."""

import re
from typing import NamedTuple

import msgspec

from counterplay.decoys.path_reward.model import Design, Training

TRANSFORMER = "Graph Transformer, reward matrix"


class Case(NamedTuple):
    experiment: str
    name: str
    games: int
    design: Design
    training: Training

    @property
    def is_any_topology(self) -> bool:
        return self.experiment == "any topology"

    @property
    def file_name(self) -> str:
        return re.sub(r"\W+", "-", f"{self.experiment} {self.name} {self.games}").lower()


class Published(msgspec.Struct, frozen=True):
    name: str
    games: int
    accuracy: float
    cross_entropy: float


def _paper(experiment: str, name: str, games: int, epochs: int, design: Design) -> Case:
    return Case(experiment, name, games, design, Training(epochs, optimizer="lamb"))


HEADLINE = _paper("table 1", TRANSFORMER, 80_000, 32, Design(features="matrix"))
CASES = (
    _paper("table 1", "GATv2", 80_000, 3, Design("gatv2", "roles")),
    HEADLINE,
    HEADLINE._replace(games=10_000),
    HEADLINE._replace(games=2_000),
    Case("table 1", "Graph Transformer, responses", 80_000, Design(), Training(16)),
    *(
        _paper("ablation", name, 80_000, 1, design)
        for name, design in {
            "GCN, roles": Design("gcn", "roles"),
            "GATv2, values": Design("gatv2", "values"),
            "GATv2, roles": Design("gatv2", "roles"),
            "GATv2, roles, raw": Design("gatv2", "roles", embed=False),
            "Graph Transformer, roles": Design(features="roles"),
            TRANSFORMER: Design(features="matrix"),
            f"{TRANSFORMER}, raw": Design(features="matrix", embed=False),
        }.items()
    ),
    Case("any topology", "trained on labels", 96_000, Design(), Training(1)),
    Case("any topology", "trained on the pay-off", 96_000, Design(), Training(1, loss="payoff")),
)
PUBLISHED = (
    Published("GATv2", 80_000, 0.4847, 1.737),
    Published(TRANSFORMER, 80_000, 0.9234, 0.5241),
    Published(TRANSFORMER, 10_000, 0.2798, 1.6436),
    Published(TRANSFORMER, 2_000, 0.2188, 1.7392),
)
