"""Plans and evaluations of decoys, for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import counterplay
from counterplay.cli.terminal import and_more, line, table
from counterplay.core.text import amount, counted, gap_text, percent

if TYPE_CHECKING:
    from counterplay.decoys.results import AttackRoute, Cover, Placement

MOST_ROWS, LONGEST_IN_A_LIST = 25, 50
MOST_DECOYS_LISTED = 200  # in the table of a mix


def print_plan_headline(plan: counterplay.DecoyPlan) -> None:
    used = max(len(item.descriptions) for item in plan.placements) or plan.decoys
    means = counted(used, "decoy") if plan.budget is None else f"a budget of {amount(plan.budget)}"
    line(
        f"{_measure(plan.game)}: {amount(plan.undefended)} with no decoys, {amount(plan.value)} with "
        f"{means} (gap {gap_text(plan.gap, plan.value, plan.undefended) or 0})."
    )
    for decoy in plan.deploy.descriptions:
        line(f"  Deploy{' today' if plan.rotating_value is None else ''}: {decoy}")


def print_plan(plan: counterplay.DecoyPlan) -> None:
    print_plan_headline(plan)
    if plan.rotating_value is not None:
        cost = plan.value - plan.rotating_value
        line(
            f"Rotating would lose {amount(plan.rotating_value)}, so this placement costs {amount(cost)} more."
        )
    elif any(item.edges for item in plan.placements):
        line("\nThe mix. Draw from it again whenever you move the decoys:")
        shown = plan.placements[: min(MOST_ROWS, MOST_DECOYS_LISTED // max(plan.decoys, 1) + 1)]
        table([">Chance", "Decoys on"], ([percent(item.probability, 3), _decoys(item)] for item in shown))
        and_more(len(plan.placements) - len(shown))
    if plan.schedule:
        line("\nThe schedule. Keep it secret:")
        table([">Period", "Decoys on"], enumerate(map(_decoys, plan.schedule), 1))
    _print_routes("The attacker's best routes against it:", plan.attacks)
    if plan.cover:
        _print_cover(plan.cover)


def print_evaluation(result: counterplay.DecoyEvaluation) -> None:
    means = (
        counted(result.decoys or 0, "decoy")
        if result.budget is None
        else f"a budget of {amount(result.budget)}"
    )
    line(f"{_measure(result.game)} with {means}, against an attacker who knows the placement or the mix:")
    rows = [
        [
            item.name,
            amount(item.value),
            f"+- {error}" if (error := gap_text(item.stderr, item.value)) else gap_text(item.gap, item.value),
            _decoys(item.placement) if item.placement else "",
        ]
        for item in result.contenders
    ]
    table(
        ["Placement", ">Value", ">Gap or error", "Decoys on"],
        [*rows, ["no decoys", amount(result.undefended)]],
    )
    if result.cost_of_not_rotating is not None:
        is_open = any(
            gap_text(item.gap, item.value) for item in result.contenders if item.name.startswith("best")
        )
        cost = amount(round(result.cost_of_not_rotating, 9))
        line(
            f"\nThe best fixed placement loses {cost} more than the best rotation"
            f"{', to within the gaps' * is_open}."
        )
    if result.regret is not None and result.regret > 1e-9:
        line(f"The best rotation beats yours by {amount(result.regret)}.")
    _print_routes("The attacker's best routes against yours:", result.attacks)


def _measure(game: str) -> str:
    return "Expected loss" if game == "interception" else "Expected pay-off"


def _decoys(placement: Placement) -> str:
    are_long = any(len(decoy) > LONGEST_IN_A_LIST for decoy in placement.descriptions)
    return ("\n" if are_long else ", ").join(placement.descriptions) or "none"


def _print_cover(cover: Cover) -> None:
    _print_routes("Routes that no new decoy can cover:", cover.uncoverable)
    if cover.decoys:
        count = (
            counted(cover.decoys, "decoy") if cover.is_least else f"At most {counted(cover.decoys, 'decoy')}"
        )
        line(f"\n{count} would put one on every {'remaining ' if cover.uncoverable else ''}route.")


def _print_routes(title: str, routes: Sequence[AttackRoute]) -> None:
    if routes:
        line(f"\n{title}")
        rows = (
            [
                percent(item.share),
                amount(item.loss),
                f"{item.attacker}: " * bool(item.attacker) + " -> ".join(item.names),
            ]
            for item in routes[:MOST_ROWS]
        )
        table([">Attacks", ">Loss", "Route"], rows)
        and_more(len(routes) - MOST_ROWS)
