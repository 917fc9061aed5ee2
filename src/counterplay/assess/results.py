"""What an assessment holds, as it is saved in `assessment.json` and shown in the report."""

import json
from pathlib import Path
from typing import Any

import msgspec

from counterplay.assess.recipe import Input, Recipe
from counterplay.builders.settings import PlaySettings
from counterplay.chains.results import FixPlan, Ranking
from counterplay.core.arguments import Checked, checked
from counterplay.core.errors import InputError, in_file, require_range
from counterplay.core.io.files import StrPath, check_format, convert, parse_json, read_bytes, stamped
from counterplay.core.io.seals import BLANK, Kind, sealed
from counterplay.core.results import Result, html_table
from counterplay.decoys.network import MAX_VALUE, Edge, Node
from counterplay.decoys.results import DecoyPlan, LossPoint, Placement
from counterplay.graphs.results import SyntheticGraph
from counterplay.knowledge.attack import Tactic
from counterplay.knowledge.coverage import CoverageSummary

FORMAT, VERSION = "counterplay-assessment", 2


class Share(msgspec.Struct, frozen=True):
    """A share of the attacks. Where they were simulated, `low` and `high` are its 95% interval."""

    value: float
    low: float
    high: float


class StagePlay(msgspec.Struct, frozen=True):
    tactic: str
    passed: Share
    blocked: Share
    abandoned: Share  # the attacker gave up here, or ran out of techniques
    best_alert: str | None  # the technique whose alerts end the most attacks here


class Outcome(msgspec.Struct, frozen=True):
    reached: Share
    blocked: Share
    abandoned: Share
    stages: tuple[StagePlay, ...]


class Play(msgspec.Struct, frozen=True):
    actor: str
    name: str
    episodes: int  # 0 where it is exact. Only assessments of release 0.2 and earlier simulated it.
    today: Outcome  # The attacker leads with its likeliest unseen chain,
    after_fixes: Outcome  # and keeps to it. Under the first chain model, it moved to a new one.
    today_by_habit: Outcome
    after_fixes_by_habit: Outcome


class StageShift(msgspec.Struct, frozen=True):
    """The chance of passing a stage, and the techniques that are tried first."""

    tactic: str
    habit: str
    by_habit: float
    first: tuple[str, ...]
    adapting: float
    first_once_watched: tuple[str, ...]
    once_watched: float


class Watch(msgspec.Struct, frozen=True):
    technique: str
    added_rate: float
    detection_before: float
    detection_after: float


class Adaptation(msgspec.Struct, frozen=True):
    """The attacker's chance of crossing every stage."""

    by_habit: float
    adapting: float
    once_watched: float  # adapting, with `watches` in place
    gap: float  # No other spread of the budget beats `once_watched` by more.
    budget: float  # of added detection rate
    watches: tuple[Watch, ...]
    stages: tuple[StageShift, ...]
    names: dict[str, str]  # by technique ID


class Scenario(msgspec.Struct, frozen=True):
    name: str
    odds: float  # what the odds of each detection are multiplied by
    unseen_before: float
    unseen_after: float  # with the plan that we advise
    best_after: float  # with the best plan for this reading
    gap: float  # of that best plan
    techniques: tuple[str, ...]  # of that best plan
    dropped: tuple[str, ...]  # of our top picks, those that it lacks


class Robustness(msgspec.Struct, frozen=True):
    """Only the first chain model worked this out."""

    survives: bool  # Under both readings, the top picks stay and the plan keeps most of the best gain.
    top: tuple[str, ...]
    readings: tuple[Scenario, ...]


class Synthetic(msgspec.Struct, frozen=True):
    graphs: tuple[SyntheticGraph, ...]  # the least detected first
    drawn: int
    stealth: float
    floor: float
    names: dict[str, str]


class ViewEdge(msgspec.Struct, frozen=True):
    edge: Edge
    steps: int  # above 1 where it stands for a route through nodes that are not drawn
    coverage: float  # the chance that it holds a decoy
    deployed: bool  # in today's draw
    attacked: bool  # on a best response to the mix
    in_place: bool = False  # whether the network has a decoy there already


class NetworkView(msgspec.Struct, frozen=True):
    total_nodes: int
    total_edges: int
    nodes: tuple[Node, ...]  # those drawn
    edges: tuple[ViewEdge, ...]


class Prices(Checked, frozen=True):
    """One budget for detections and decoys, in any one unit, such as days or euros.

    Attributes:
        budget: What there is to spend.
        detection: The price of a detection. It is multiplied by the technique's effort.
        decoy: The price of a decoy. It is multiplied by the edge's cost.
    """

    budget: float
    detection: float = 1.0
    decoy: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("the budget (`spend=`)", self.budget, 0, MAX_VALUE)
        for name, price in (("a detection", self.detection), ("a decoy", self.decoy)):
            require_range(f"the cost of {name}", price, 0, MAX_VALUE)
            if price == 0 or self.budget / price > MAX_VALUE:
                raise InputError(f"the cost of {name} must be above 0.")


class Detection(msgspec.Struct, frozen=True):
    technique: str
    name: str
    before: float
    after: float
    cost: float


class Spend(msgspec.Struct, frozen=True):
    loss: float
    gap: float  # nothing of its kind loses less by more than this
    cost: float
    detections: tuple[Detection, ...]
    placements: tuple[Placement, ...]  # the decoys' mix
    deploy: Placement  # one draw from it

    @property
    def decoys(self) -> int:
        return max(len(placement.descriptions) for placement in self.placements)


class Spending(Result, frozen=True):
    """The best use of one budget, beside spending it all on one kind of defence.

    Attributes:
        prices: The budget and the prices.
        loss_today: The expected loss with nothing bought.
        best: The best mix of detections and decoys.
        detections_only, decoys_only: The best of each alone.
        techniques: How many techniques on the attacker's routes could be detected better.
    """

    prices: Prices
    loss_today: float
    best: Spend
    detections_only: Spend
    decoys_only: Spend
    techniques: int

    def _repr_html_(self) -> str:
        return html_table({name: getattr(self, name) for name in ("best", "detections_only", "decoys_only")})


class MatrixColumn(msgspec.Struct, frozen=True):
    tactic: Tactic
    techniques: dict[str, str]  # the names of the parent techniques, by ID


class Decoys(msgspec.Struct, frozen=True):
    source: str | None
    plan: DecoyPlan
    curve: tuple[LossPoint, ...]
    view: NetworkView


class Settings(msgspec.Struct, frozen=True):
    """The settings that the results do not carry themselves."""

    threats: tuple[str, ...]
    play: PlaySettings
    seed: int | None


class Assessment(msgspec.Struct, frozen=True, omit_defaults=True):
    """Everything that the report shows. `write_report` saves it, and `read_assessment` opens it again.

    Attributes:
        coverage: The coverage as it was understood.
        chains: The actors, the least seen first.
        fixes: The detections to add, and those of the last line of defence.
        play: How one full attack by the least seen actor plays out. It is an illustration.
        adaptation: How that attacker adapts, and where monitoring pays.
        synthetic: Generated attack graphs.
        robustness: In assessments of the first chain model, whether the advice survived other readings.
        decoys: The plan of decoys, where there is a network.
        spending: The best use of one budget, where one was given.
        recipe, inputs: The options and each file's hash, where it was made from files.
    """

    created: str  # the date
    counterplay: str  # the version that made it
    is_example: bool
    settings: Settings
    coverage: CoverageSummary
    matrix: tuple[MatrixColumn, ...]
    chains: Ranking
    fixes: FixPlan
    play: Play
    decoys: Decoys | None
    adaptation: Adaptation | None = None
    synthetic: Synthetic | None = None
    robustness: Robustness | None = None
    spending: Spending | None = None
    recipe: Recipe | None = None  # where it was made from files
    inputs: tuple[Input, ...] = ()
    synthetic_notes: tuple[str, ...] = ()  # why `synthetic` is None

    def __repr__(self) -> str:
        return f"<Assessment of {self.coverage.source or 'coverage'}, {self.created}>"

    def _repr_html_(self) -> str:
        return self.fixes._repr_html_() + (self.decoys.plan._repr_html_() if self.decoys else "")

    @property
    def notes(self) -> tuple[str, ...]:
        on_decoys = self.decoys.plan.notes if self.decoys else ()
        return (*self.coverage.notes, *self.fixes.notes, *on_decoys, *self.synthetic_notes)

    @property
    def kind(self) -> Kind:
        return Kind.DEMO if self.is_example else Kind.ASSESSMENT

    def to_document(self) -> dict[str, object]:
        return stamped(FORMAT, VERSION, self)

    def to_json(self) -> bytes:
        """The content of `assessment.json`."""
        return sealed(
            json.dumps(self.to_document() | {"seal": BLANK}, indent=1, allow_nan=False) + "\n", self.kind
        )


def assessment_file(path: StrPath) -> Path:
    path = Path(path)
    if path.is_dir():
        return path / "assessment.json"
    return path.with_name("assessment.json") if path.name == "report.html" else path


@checked
def read_assessment(path: StrPath) -> Assessment:
    """Open a saved assessment.

    Args:
        path: An `assessment.json`, its folder, or the report beside it.
    """
    with in_file(path := assessment_file(path)):
        document = parse_json(read_bytes(path))
        body = check_format(document, FORMAT, VERSION)
        return convert(_from_version_1(body) if float(document["version"]) == 1 else body, Assessment)


def _from_version_1(body: dict[str, Any]) -> dict[str, Any]:
    """Its figures stay as they are, marked as those of the first chain model."""
    chains = body.get("chains")
    return body | {"chains": chains | {"model": 1}} if isinstance(chains, dict) else body
