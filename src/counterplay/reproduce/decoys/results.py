"""What `reproduce_decoys` returns, and the figures that the paper prints."""

from typing import TYPE_CHECKING

import msgspec

from counterplay.decoys.results import ModelScore, Scores

if TYPE_CHECKING:
    pass


TRANSFORMER = "Graph Transformer, reward matrix"


class Run(msgspec.Struct, frozen=True):
    experiment: str
    name: str
    games: int
    epochs: int
    seconds: float  # of training
    tested_on: str
    score: ModelScore
    model: str  # its file


class Timing(msgspec.Struct, frozen=True):
    method: str
    games: int
    microseconds: float  # a game, the median of ten parts
    fastest: float
    slowest: float
    games_a_joule: float | None  # where a GPU did the work and reports its power
    watts: tuple[float, ...]  # that GPU's, in each part
    scores: Scores


class Published(msgspec.Struct, frozen=True):
    name: str
    games: int
    accuracy: float
    cross_entropy: float


class DecoysReproduction(msgspec.Struct, frozen=True):
    scale: str
    device: str
    runs: tuple[Run, ...]
    timings: tuple[Timing, ...]
    published: tuple[Published, ...]
    figure: str
    notes: tuple[str, ...]


PUBLISHED = (
    Published("GATv2", 80_000, 0.4847, 1.737),
    Published(TRANSFORMER, 80_000, 0.9234, 0.5241),
    Published(TRANSFORMER, 10_000, 0.2798, 1.6436),
    Published(TRANSFORMER, 2_000, 0.2188, 1.7392),
)
