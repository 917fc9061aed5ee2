from pathlib import Path
from typing import Annotated, Literal

import typer

import counterplay
from counterplay.cli import options
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.text import amount, counted, percent

app = options.group("decoys", "Where your honeypots go.")

MOST_PLACEMENTS_PRINTED = 25


@app.command()
def place(
    file: Annotated[
        Path, typer.Argument(metavar="NETWORK", help="Node-link JSON, GraphML or a CSV of edges.")
    ],
    decoys: options.DecoyCount = defaults.DECOYS,
    game: Annotated[Literal["interception"], typer.Option(help="The game to solve.")] = "interception",
    entry: options.Entries = None,
    target: options.Targets = None,
    undirected: options.Undirected = False,
    time_limit: options.TimeLimit = None,
    seed: options.DrawSeed = None,
    as_json: options.Json = False,
) -> None:
    """Find the mix of placements with the least expected loss, and draw one to deploy."""
    with progress_shown() as progress:
        network = counterplay.read_network(
            file, entries=entry or (), targets=target or (), undirected=undirected
        )
        plan = counterplay.place_decoys(network, decoys, seed=seed, time_limit=time_limit, progress=progress)

    def for_people() -> None:
        print_plan_headline(plan)
        if plan.deploy.edges:
            line("\nThe mix. Draw from it again whenever you move the decoys:")
            shown = plan.placements[:MOST_PLACEMENTS_PRINTED]
            rows = ([percent(item.probability, 3), ", ".join(item.descriptions)] for item in shown)
            table([">Chance", "Decoys on"], rows)
            if hidden := len(plan.placements) - len(shown):
                line(f"and {hidden} more; --json lists them all.")
        if plan.attacks:
            line("\nThe attacker's best routes against it:")
            table(
                [">Attacks", ">Loss", "Route"],
                (
                    [percent(item.share), amount(item.loss), " -> ".join(item.names)]
                    for item in plan.attacks[:MOST_PLACEMENTS_PRINTED]
                ),
            )

    show(plan, plan.notes, as_json, for_people)


def print_plan_headline(plan: "counterplay.DecoyPlan") -> None:
    line(
        f"Expected loss: {amount(plan.undefended)} with no decoys, {amount(plan.value)} with "
        f"{counted(plan.decoys, 'decoy')} (gap {plan.gap:.2g})."
    )
    for edge in plan.deploy.descriptions:
        line(f"  Deploy today: {edge}")
