"""An assessment: everything that the report shows, as it is saved in `assessment.json`."""

import json
from pathlib import Path

import msgspec

from counterplay.assess.adapt import Adaptation
from counterplay.assess.chain_net import PlaySettings
from counterplay.assess.network_view import NetworkView
from counterplay.assess.play import Play
from counterplay.assess.recipe import Input, Recipe
from counterplay.assess.robustness import Robustness
from counterplay.assess.spending import Spending
from counterplay.assess.synthetic import Synthetic
from counterplay.chains.fix import FixPlan
from counterplay.chains.rank import Ranking
from counterplay.core.errors import in_file
from counterplay.core.files import StrPath, check_format, convert, parse_json, read_text, stamped
from counterplay.core.seals import BLANK, Kind, sealed
from counterplay.decoys.interception.curve import LossPoint
from counterplay.decoys.plan import DecoyPlan
from counterplay.knowledge.attack import Tactic
from counterplay.knowledge.coverage import CoverageSummary

FORMAT, VERSION = "counterplay-assessment", 1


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


def read_assessment(path: StrPath) -> Assessment:
    """Open a saved `assessment.json`, or the one in a folder or beside a report."""
    with in_file(path := assessment_file(path)):
        return convert(check_format(parse_json(read_text(path)), FORMAT, VERSION), Assessment)
