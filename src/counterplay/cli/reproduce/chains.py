"""`reproduce chains`, and its tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import counterplay
from counterplay.cli import loading, options
from counterplay.cli.chains.graphs import SIMILARITY_HEADERS, similarity_cells
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults

if TYPE_CHECKING:
    from counterplay.reproduce.chains.results import ChainsReproduction, Row

PAPERS_RELEASE = "attack/enterprise-12.1.json.gz"
COLUMNS: dict[str, tuple[str, Callable[[counterplay.learn.GraphEvaluation], float | None]]] = {
    "Diversity": (".3f", lambda at: at.diversity.mean),
    "Detection": (".3f", lambda at: at.detection.mean),
    "Above floor": (".3f", lambda at: at.excess),
    "Discriminator": (".2f", lambda at: at.discriminator.mean if at.discriminator else None),
    "Edit distance": (".1f", lambda at: at.generated.edit_distance.mean),
    "Jaccard": (".3f", lambda at: at.generated.jaccard.mean),
    "Frobenius": (".2f", lambda at: at.generated.frobenius.mean),
    "Spectral": (".2f", lambda at: at.generated.spectral_distance.mean),
    "AUC": (".2f", lambda at: at.generated.auc.mean if at.generated.auc else None),
}


def chains(
    attack: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help=f"Enterprise v12.1's bundle; by default $COUNTERPLAY_CORPUS/{PAPERS_RELEASE}.",
        ),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For results, plots and models.")] = Path(
        defaults.REPRODUCE_OUT
    ),
    quick: Annotated[bool, Option("--quick", help="One draw, barely trained.")] = False,
    device: options.Device = "auto",
    seed: options.Seed = defaults.SEED,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """The attack graph paper, and realism on later attacks. The same command resumes a stopped run."""
    bundle = attack or loading.in_corpus(PAPERS_RELEASE)
    with progress_shown() as progress:
        result = counterplay.learn.reproduce_chains(
            bundle,
            out,
            quick=quick,
            device=device,
            seed=seed,
            scheduler=scheduler,
            force=force,
            progress=progress,
        )
    show(result, result.notes, as_json, lambda: _print(result))


def _print(result: ChainsReproduction) -> None:
    floors = ", ".join(f"{at.floor:.3f}" for at in result.table[0].draws)
    line("Errors are over draws of the detection rates. chains.json has each draw's own.")
    line(f"Table 1 on {result.attack}, as means over draws whose floors are {floors}:")
    _rows("Round, temperature", result.table)
    line("\nThe paper, on one draw:")
    table(
        ["Round, temperature", *(f">{name}" for name in COLUMNS if name not in ("Above floor", "AUC"))],
        (
            [
                at.label,
                at.diversity,
                at.detection,
                at.discriminator,
                at.edit_distance,
                at.jaccard,
                at.frobenius,
                at.spectral_distance,
            ]
            for at in result.published
        ),
    )
    line("\nIts future work, each at its knee:")
    _rows("Variant", result.variants)
    table(
        [
            "Thinning",
            ">Software",
            ">Tactics a graph",
            ">Reach a late tactic",
            ">Techniques recovered by merging",
        ],
        (
            [at.thinning, at.software, f"{at.tactics:.2f}", f"{at.late:.1%}", f"{at.recovered:.1%}"]
            for at in result.thinnings
        ),
    )
    line("\nThe built-in generator, on coverages that it never saw:")
    _rows("Stealth", result.trade_off)
    later = next(iter(result.later.values()))
    line(f"\nTrained on {result.attack}, against {later.held_out_sources} pieces of software added since:")
    samples = {name: at.generated for name, at in result.later.items()} | {"real training graphs": later.real}
    table(
        ["Graphs", *(f">{name}" for name in SIMILARITY_HEADERS)],
        ([name, *similarity_cells(at)] for name, at in samples.items()),
    )
    line(f"\nRecall@20 of hidden techniques, for the {result.later_actors} actors added since:")
    table(
        ["Method", ">Recall", ">Where its settings were chosen", "Settings"],
        (
            [at.method, f"{at.on_later:.3f}", f"{at.on_earlier:.3f}", at.settings or ""]
            for at in result.recalls
        ),
    )
    line("\nThe error in an actor's log unseen when a fifth of its repertoire is hidden:")
    table(
        [">Novelty", ">Mean", ">Absolute"],
        ([at.novelty, f"{at.bias:.2f}", f"{at.absolute:.2f}"] for at in result.novelties),
    )
    line(f"\nPlots: {', '.join(result.figures)}")


def _rows(title: str, rows: Sequence[Row]) -> None:
    columns = {name: column for name, column in COLUMNS.items() if column[1](rows[0].draws[0]) is not None}
    table(
        [title, *(f">{name}" for name in columns)],
        (
            [row.label, *(format(row.over_draws(of), spec).replace(" ", "") for spec, of in columns.values())]
            for row in rows
        ),
    )
