"""Run all three engines on a team's coverage and network."""

from collections.abc import Iterable
from datetime import date
from importlib import metadata
from typing import Any

import msgspec

from counterplay.assess.adapt import adapt
from counterplay.assess.edge_detection import with_coverage
from counterplay.assess.network_view import view_network
from counterplay.assess.play import play_worst_chain
from counterplay.assess.recipe import Options
from counterplay.assess.results import Assessment, Decoys, MatrixColumn, Prices, Settings
from counterplay.assess.spending import share_budget
from counterplay.assess.synthetic import synthetic_graphs
from counterplay.builders.chain import phases_of
from counterplay.builders.settings import PlaySettings
from counterplay.chains.build import build_model
from counterplay.chains.fix import whole_plan
from counterplay.chains.offers import once_done
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.rank import ranking_of
from counterplay.chains.results import Ranking
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, require_range
from counterplay.core.progress import Progress, silent
from counterplay.decoys.interception.curve import loss_curve
from counterplay.decoys.interception.work_budget import WORK_SECONDS
from counterplay.decoys.network import Network
from counterplay.decoys.place import place_decoys
from counterplay.knowledge.attack import Attack, Threat, parent_of
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.platforms import on_main_platforms
from counterplay.knowledge.rules import Library

# Less than `place_decoys` takes alone: the page should come within seconds, and it shows the gap.
DECOY_WORK_SECONDS, MORE_AN_EDGE = 1.0, 3e-4


@checked
def run_assessment(
    coverage: Coverage,
    network: Network | None = None,
    *,
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    library: Library | None = None,
    play: PlaySettings | None = None,
    prices: Prices | None = None,
    workers: int | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Assessment:
    """Rank the chains, choose detections, play the worst chain and place decoys.

    Args:
        coverage: The team's chance of an alert for each technique.
        network: Where decoys are placed. Without it, the assessment has none.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Plan for attacks on these platforms. By default, those that the coverage shows.
        library: Rules that the team could deploy, from `read_library`.
        play: The assumptions about how an attempt plays out.
        prices: One budget to share between detections and decoys.
        workers: The threads to use; all cores by default.
        progress: Called with what is being done, and the share of it that is done.
        **options: Any of `awareness`, `novelty`, `budget`, `to`, `exclude`, `monitoring`, `decoys`,
            `time_limit` and `seed`, which `Recipe` describes.
    """
    if play:
        options |= msgspec.structs.asdict(play)
    if prices:
        options |= {"spend": prices.budget, "detection_cost": prices.detection, "decoy_cost": prices.decoy}
    return assess(
        coverage,
        network,
        tuple(threats),
        Options(platform=tuple(platforms), **options),
        library,
        workers,
        progress,
    )


def assess(
    coverage: Coverage,
    network: Network | None,
    threats: tuple[Threat, ...],
    options: Options,
    library: Library | None,
    workers: int | None,
    progress: Progress,
) -> Assessment:
    """Each section of the report is a field of the assessment, and a module of this package works it out."""
    require_range("monitoring", options.monitoring, 0, 1e6)
    play, prices = (
        PlaySettings(options.branches, options.success, options.give_up, options.block),
        _prices(options),
    )
    if prices and not network:
        raise InputError("`spend=` lowers the loss on a network. Pass one with `network=`.")
    profile = AttackerProfile(threats, options.platform, options.awareness, options.novelty).against(coverage)
    model = build_model(coverage.attack, profile)
    coverage = on_main_platforms(coverage, model.platforms)
    ranking = ranking_of(coverage, model)
    fixes = whole_plan(
        coverage, model, profile, options.budget, options.to, options.exclude, library, progress
    )
    worst, seed = ranking.actors[0], options.seed
    synthetic, synthetic_notes = synthetic_graphs(coverage, ranking.platforms, seed or defaults.SEED, workers)
    phases = phases_of(coverage, model, worst.id, play.branches)
    return Assessment(
        created=date.today().isoformat(),
        counterplay=metadata.version("counterplay"),
        is_example=False,
        settings=Settings(tuple(each if isinstance(each, str) else each.id for each in threats), play, seed),
        coverage=coverage.summary(),
        matrix=_matrix(coverage.attack, ranking),
        chains=ranking,
        fixes=fixes,
        play=play_worst_chain(coverage, once_done(coverage, fixes, library), phases, worst, play),
        decoys=_decoys(with_coverage(network, coverage), options, progress) if network else None,
        adaptation=adapt(coverage.on(worst.platforms), phases, play, options.monitoring, fixes.excluded),
        synthetic=synthetic,
        synthetic_notes=synthetic_notes,
        spending=share_budget(
            coverage, network, prices, to=options.to, exclude=options.exclude, seed=seed, progress=progress
        )
        if network and prices
        else None,
    )


def _prices(options: Options) -> Prices | None:
    if options.spend is not None:
        return Prices(options.spend, options.detection_cost, options.decoy_cost)
    if (options.detection_cost, options.decoy_cost) != (1, 1):
        raise InputError("`detection_cost=` and `decoy_cost=` share out a budget. Give it with `spend=`.")
    return None


def _decoys(network: Network, options: Options, progress: Progress) -> Decoys:
    work = min(DECOY_WORK_SECONDS + MORE_AN_EDGE * len(network.edges), WORK_SECONDS)
    plan = place_decoys(
        network,
        options.decoys,
        seed=options.seed,
        time_limit=options.time_limit,
        work=work,
        progress=progress,
    )
    return Decoys(
        network.source, plan, loss_curve(network, plan, work, progress), view_network(network, plan)
    )


def _matrix(attack: Attack, ranking: Ranking) -> tuple[MatrixColumn, ...]:
    shown = [technique for technique in attack.techniques.values() if technique.runs_on(ranking.platforms)]
    parents = {
        stage: sorted({parent_of(item.id) for item in shown if stage.key in item.tactics})
        for stage in ranking.stages
    }
    return tuple(
        MatrixColumn(stage, {id_: attack.full_name(id_) for id_ in ids}) for stage, ids in parents.items()
    )
