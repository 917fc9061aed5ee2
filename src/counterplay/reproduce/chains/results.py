"""What `reproduce_chains` returns, and the figures that the paper prints."""

from collections.abc import Callable

import msgspec
import numpy as np

from counterplay.core.estimates import Estimate, estimate_of
from counterplay.core.results import Result, html_table
from counterplay.graphs.results import GraphEvaluation


class Row(msgspec.Struct, frozen=True):
    label: str
    draws: tuple[GraphEvaluation, ...]  # one for each draw of the detection rates

    def over_draws(self, measure: Callable[[GraphEvaluation], float | None]) -> Estimate:
        return estimate_of(np.array([measure(at) for at in self.draws], np.float64))


class Published(msgspec.Struct, frozen=True):
    label: str
    diversity: float
    detection: float
    discriminator: float
    edit_distance: float
    jaccard: float
    frobenius: float
    spectral_distance: float


class ThinningScore(msgspec.Struct, frozen=True):
    """Means over the software that gives six nodes."""

    thinning: str
    software: int
    tactics: Estimate  # in one sparse graph
    late: Estimate  # the share of sparse graphs that reach one of the last four tactics
    recovered: Estimate  # the share of the software's techniques in the merger of its sparse graphs


class Recall(msgspec.Struct, frozen=True):
    method: str
    settings: dict[str, float]
    on_earlier: Estimate  # on the earlier release's newest actors, where the settings were chosen
    on_later: Estimate


class NoveltyError(msgspec.Struct, frozen=True):
    """Of an actor's log unseen, from four fifths of its repertoire against from all of it."""

    novelty: float
    bias: Estimate
    absolute: Estimate


class ChainsReproduction(Result, frozen=True):
    """What `reproduce_chains` measured.

    Attributes:
        attack: The title of the release that the paper's generator was trained on.
        table: Our version of the paper's Table 1, with a row for each round and temperature.
        published: The table as the paper prints it.
        variants: The changes that the paper proposes as future work, each at the temperature that its
            training chose.
        trade_off: The built-in generator on the built-in release, with a row for each stealth.
        later: Generators trained on the paper's release, and tested on the software added since.
        thinnings: How much of a piece of software each way of drawing training graphs keeps.
        later_actors: The number of added actors on which `recalls` were tested.
        recalls: How well each method guesses the techniques that were hidden from an actor.
        novelties: How well each value of `novelty` makes up for hidden techniques.
        figures: The paths of the figures that were drawn.
        notes: What was assumed or passed over.
    """

    attack: str
    table: tuple[Row, ...]
    published: tuple[Published, ...]
    variants: tuple[Row, ...]
    trade_off: tuple[Row, ...]
    later: dict[str, GraphEvaluation]
    thinnings: tuple[ThinningScore, ...]
    later_actors: int
    recalls: tuple[Recall, ...]
    novelties: tuple[NoveltyError, ...]
    figures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def _repr_html_(self) -> str:
        rows = {
            row.label: f"diversity {row.over_draws(lambda at: at.diversity.mean):.3f}, "
            f"detection {row.over_draws(lambda at: at.detection.mean):.3f}"
            for row in self.table
        }
        return super()._repr_html_() + html_table(rows)


PUBLISHED = (
    Published("0, random", 1.000, 0.939, 0.331, 5.323, 0.0219, 1.660, 0.777),
    Published("1, 0.025", 0.977, 0.305, 0.544, 5.700, 0.0405, 2.063, 1.226),
    Published("1, 0.01", 0.432, 0.127, 0.620, 5.559, 0.0384, 1.656, 0.736),
    Published("1, 0.005", 0.080, 0.105, 0.624, 5.596, 0.0385, 1.536, 0.587),
    Published("2, 0.025", 1.000, 0.375, 0.339, 5.566, 0.0372, 1.934, 1.061),
    Published("2, 0.01", 0.966, 0.184, 0.384, 4.902, 0.0434, 2.066, 1.187),
    Published("2, 0.005", 0.511, 0.188, 0.438, 4.436, 0.0457, 2.065, 1.168),
)
