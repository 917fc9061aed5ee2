from pathlib import Path
from typing import Annotated

import typer

import counterplay
from counterplay.cli import options
from counterplay.cli.chains import print_plan_headline as print_fixes
from counterplay.cli.coverage import load
from counterplay.cli.decoy_printing import print_plan_headline as print_decoys
from counterplay.cli.terminal import line, progress_shown, show
from counterplay.core import defaults
from counterplay.core.errors import InputError
from counterplay.core.text import percent

FIXES_PRINTED = 3


def demo(
    out: options.OutFolder = Path(defaults.DEMO_OUT),
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Write the report for an invented mid-size company."""
    with progress_shown() as progress:
        assessment = counterplay.run_demo(seed=seed, workers=workers, progress=progress)
    _finish(assessment, out, as_json)


def assess(
    coverage: options.CoverageFile,
    network: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help=f"{options.NETWORK_KINDS} Repeatable.")
    ] = None,
    out: options.OutFolder = Path(defaults.OUT),
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    novelty: options.Novelty = defaults.NOVELTY,
    budget: options.Budget = defaults.FIX_BUDGET,
    to: options.To = defaults.FIX_TO,
    exclude: options.Exclude = None,
    branches: options.Branches = defaults.BRANCHES,
    success: options.Success = defaults.SUCCESS,
    give_up: options.GiveUp = defaults.GIVE_UP,
    block: options.Block = defaults.BLOCK,
    monitoring: Annotated[
        float, typer.Option(metavar="RATE", help="Added detection rate to spread over the worst chain.")
    ] = defaults.MONITORING,
    decoys: options.DecoyCount = defaults.DECOYS,
    entry: options.Entries = None,
    target: options.Targets = None,
    attackers: options.Attackers = None,
    undirected: options.Undirected = False,
    time_limit: options.TimeLimit = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    seed: options.DrawSeed = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Report on your coverage and network, in one page."""
    if not network and (entry or target or attackers or undirected):
        raise InputError(
            "--entry, --target, --attackers and --undirected describe a network. Pass it with --network."
        )
    with progress_shown() as progress:
        assessment = counterplay.run_assessment(
            load(coverage, scale, attack),
            options.network(network, entry, target, undirected, attackers, progress) if network else None,
            threats=threat or (),
            platforms=platform or (),
            awareness=awareness,
            novelty=novelty,
            budget=budget,
            to=to,
            exclude=exclude or (),
            play=counterplay.PlaySettings(branches, success, give_up, block),
            monitoring=monitoring,
            decoys=decoys,
            time_limit=time_limit,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    _finish(assessment, out, as_json)


def _finish(assessment: "counterplay.Assessment", out: Path, as_json: bool) -> None:
    page = counterplay.write_report(assessment, out)

    def for_people() -> None:
        print_fixes(assessment.fixes)
        for pick in assessment.fixes.picks[:FIXES_PRINTED]:
            line(f"  Detect first: {pick.technique} {pick.name}{'' if pick.actors else ' (inferred)'}")
        worst = assessment.chains.actors[0]
        line(f"Least seen actor: {worst.name} ({worst.id}), unseen {percent(worst.unseen)}.")
        if assessment.decoys:
            print_decoys(assessment.decoys.plan)
        line(f"Report: {page}")

    show(assessment.to_document(), assessment.notes, as_json, for_people)
