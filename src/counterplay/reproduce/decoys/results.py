"""What `reproduce_decoys` returns, and the figures that the paper prints."""

import msgspec

from counterplay.core.results import Result
from counterplay.decoys.results import ModelScore, Scores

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


class DecoysReproduction(Result, frozen=True):
    """What `reproduce_decoys` measured.

    Attributes:
        scale: The size of the run: "quick", "hour" or "full".
        device: Where the models were trained: "cpu" or "cuda".
        runs: Each model's score on each set of test games.
        timings: The time that each method takes for a game, and the power where a GPU reports it.
        published: The results that the paper prints.
        figure: The path of the figure that was drawn.
        notes: What was assumed or passed over.
    """

    scale: str
    device: str
    runs: tuple[Run, ...]
    timings: tuple[Timing, ...]
    published: tuple[Published, ...]
    figure: str
    notes: tuple[str, ...]

    _table = "runs"


PUBLISHED = (
    Published("GATv2", 80_000, 0.4847, 1.737),
    Published(TRANSFORMER, 80_000, 0.9234, 0.5241),
    Published(TRANSFORMER, 10_000, 0.2798, 1.6436),
    Published(TRANSFORMER, 2_000, 0.2188, 1.7392),
)
