"""One budget for detections and decoys: the mix that lowers the expected loss on the network most."""

import math
from collections.abc import Iterable

import msgspec

from counterplay.assess.edge_detection import EdgeTechniques
from counterplay.assess.results import Detection, Prices, Spend, Spending
from counterplay.chains.offers import reachable_chances
from counterplay.core.arguments import checked
from counterplay.core.errors import in_file
from counterplay.core.progress import Progress, silent
from counterplay.decoys.interception.place import Interception
from counterplay.decoys.interception.upgrades import Chosen, Upgrades, UpgradeSearch
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import LEEWAY
from counterplay.decoys.network import Network
from counterplay.decoys.place import place_decoys
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.platforms import on_main_platforms

WORK_SECONDS = 3.0


@checked
def share_budget(
    coverage: Coverage,
    network: Network,
    prices: Prices,
    *,
    to: float | None = None,
    exclude: Iterable[str] = (),
    seed: int | None = None,
    work: float = WORK_SECONDS,
    progress: Progress = silent,
) -> Spending:
    """Share one budget between new detections, which the attacker knows, and decoys, which rotate.

    A detection raises one technique to `to`, or to its ceiling, on each edge that takes it from the coverage.

    Args:
        coverage: The team's chance of an alert for each technique.
        network: The network whose expected loss is to be lowered.
        prices: The budget, and what a detection and a decoy cost.
        to: The chance that a new detection reaches. By default, each technique reaches its own.
        exclude: Techniques never to buy.
        seed: Fixes today's draw of decoys.
        work: About how many seconds to search. It counts steps, so a slower machine finds the same plan.
        progress: Called with what is being done, and the share of it that is done.
    """
    coverage = on_main_platforms(coverage)
    # An edge that names a parent is one procedure, which one detection can cover.
    edges, reachable = (
        EdgeTechniques(network, coverage),
        reachable_chances(coverage, to, exclude, parents=True),
    )
    is_priced = network.has_costs
    with in_file(network.source):
        game = Interception(edges.network_under(reachable), is_priced=is_priced)
    offers = [
        Detection(
            id_,
            coverage.attack.full_name(id_),
            coverage.detection[id_],
            reachable[id_],
            prices.detection * coverage.effort.get(id_, 1.0),
        )
        for id_ in edges.techniques_on(game.small.edge_of)
        if reachable[id_] > coverage.detection[id_]
    ]

    def chances(chosen: Chosen) -> dict[str, float]:
        return coverage.detection | {offers[at].technique: offers[at].after for at in chosen}

    def decoys_for(left: float) -> float:
        return (
            left / prices.decoy
            if is_priced
            else math.floor(min(left / prices.decoy * LEEWAY, len(network.edges)))
        )

    def spend(chosen: Chosen, lower_bound: float | None, *, with_decoys: bool = True) -> Spend:
        bought = tuple(offers[at] for at in sorted(chosen))
        cost = math.fsum(item.cost for item in bought)
        decoys = decoys_for(max(prices.budget - cost, 0) * with_decoys)
        plan = place_decoys(
            edges.network_under(chances(chosen)),
            None if is_priced else int(decoys),
            budget=decoys if is_priced else None,
            seed=seed,
            work=work / 3,
        )
        used = plan.cost or 0 if is_priced else max(len(item.descriptions) for item in plan.placements)
        gap = plan.gap if lower_bound is None else max(plan.value - lower_bound, 0.0)
        return Spend(plan.value, gap, cost + used * prices.decoy, bought, plan.placements, plan.deploy)

    upgrades = Upgrades([item.cost for item in offers], lambda chosen: edges.detection(chances(chosen)))
    alone = UpgradeSearch(game, upgrades, prices.budget, lambda _: 0, WorkBudget(work / 3), progress).run()
    mixed = UpgradeSearch(game, upgrades, prices.budget, decoys_for, WorkBudget(work), progress).run(
        alone.chosen
    )
    either = spend(alone.chosen, alone.lower_bound, with_decoys=False), spend(frozenset(), None)
    # The search solves each game more roughly than these are.
    best = min(
        spend(mixed.chosen, None), *either, key=lambda item: round(item.loss / (either[1].loss or 1), 9)
    )
    best = msgspec.structs.replace(best, gap=max(best.loss - mixed.lower_bound, 0.0))
    return Spending(prices, spend(frozenset(), None, with_decoys=False).loss, best, *either, len(offers))
