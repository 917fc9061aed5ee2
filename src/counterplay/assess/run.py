"""Run all three engines on a team's coverage and network."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from importlib import metadata
from typing import Any

from counterplay.assess.adapt import adapt
from counterplay.assess.edge_detection import with_coverage
from counterplay.assess.network_view import view_network
from counterplay.assess.play import play_worst_chain
from counterplay.assess.results import Assessment, Decoys, MatrixColumn, Prices, Settings
from counterplay.assess.robustness import robustness
from counterplay.assess.spending import share_budget
from counterplay.assess.synthetic import synthetic_graphs
from counterplay.builders.settings import DEFAULT_PLAY, PlaySettings
from counterplay.chains.fix import fix_first
from counterplay.chains.model import build_model
from counterplay.chains.rank import rank_chains
from counterplay.chains.results import FixPlan, Ranking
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

# Less than `place_decoys` takes alone: the page should come within seconds, and it shows the gap.
DECOY_WORK_SECONDS, MORE_AN_EDGE = 1.0, 3e-4


@checked
def run_assessment(
    coverage: Coverage,
    network: Network | None = None,
    *,
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    awareness: float = defaults.AWARENESS,
    novelty: float = defaults.NOVELTY,
    budget: float = defaults.FIX_BUDGET,
    to: float = defaults.FIX_TO,
    exclude: Iterable[str] = (),
    play: PlaySettings = DEFAULT_PLAY,
    monitoring: float = defaults.MONITORING,
    decoys: int = defaults.DECOYS,
    prices: Prices | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Assessment:
    """Rank the chains, choose detections, play the worst chain and place decoys.

    With `prices`, also share one budget between detections and decoys.
    With no `seed`, every number is still the same from run to run; only today's draw of decoys is fresh.
    """
    require_range("monitoring", monitoring, 0, 1e6)
    if prices and not network:
        raise InputError("`spend=` lowers the loss on a network. Pass one with `network=`.")
    threats, platforms, exclude = tuple(threats), tuple(platforms), tuple(exclude)
    profile: dict[str, Any] = {
        "threats": threats,
        "platforms": platforms,
        "awareness": awareness,
        "novelty": novelty,
    }
    fix: Callable[[Coverage], FixPlan] = partial(
        fix_first, budget=budget, to=to, exclude=exclude, progress=progress, **profile
    )
    ranking, fixes = rank_chains(coverage, **profile), fix(coverage)
    model = build_model(coverage.attack, threats, platforms, novelty)
    play_seed = defaults.SEED if seed is None else seed
    synthetic, synthetic_notes = synthetic_graphs(coverage, ranking.platforms, play_seed, workers)
    return Assessment(
        created=date.today().isoformat(),
        counterplay=metadata.version("counterplay"),
        is_example=False,
        settings=Settings(tuple(each if isinstance(each, str) else each.id for each in threats), play, seed),
        coverage=coverage.summary(),
        matrix=_matrix(coverage.attack, ranking),
        chains=ranking,
        fixes=fixes,
        play=play_worst_chain(
            coverage, ranking, fixes, settings=play, seed=play_seed, workers=workers, progress=progress
        ),
        decoys=_decoys(with_coverage(network, coverage), decoys, seed, time_limit, progress)
        if network
        else None,
        adaptation=adapt(coverage, ranking, play, monitoring, fixes.excluded),
        synthetic=synthetic,
        synthetic_notes=synthetic_notes,
        robustness=robustness(
            coverage, fixes, fix, lambda other: model.unseen(model.miss(other.detection), awareness)
        ),
        spending=share_budget(coverage, network, prices, to=to, exclude=exclude, seed=seed, progress=progress)
        if network and prices
        else None,
    )


def _decoys(
    network: Network, count: int, seed: int | None, time_limit: float | None, progress: Progress
) -> Decoys:
    work = min(DECOY_WORK_SECONDS + MORE_AN_EDGE * len(network.edges), WORK_SECONDS)
    plan = place_decoys(network, count, seed=seed, time_limit=time_limit, work=work, progress=progress)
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
